"""Keeps long search results away from the expensive model."""
