"""A gate's long-lived state, and the reloading of its configuration."""
