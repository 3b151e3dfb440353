"""Reeve: a gate between the opencode coding agent and its model providers."""
