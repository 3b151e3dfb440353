"""Starts a command's gate and points opencode at it. Every import here delays `reeve run`."""
