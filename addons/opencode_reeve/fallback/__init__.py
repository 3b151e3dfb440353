"""Sends a request to its first target, and on to the next when that fails."""
