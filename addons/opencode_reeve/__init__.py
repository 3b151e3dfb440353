"""Reeve: a gate between the opencode coding agent and its model providers."""

VERSION = "0.1.0"
