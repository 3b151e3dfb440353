"""A command's side: its gate, and the environment that leads opencode there. Quick to import."""
