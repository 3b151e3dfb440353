"""The `reeve` commands."""
