"""All that knows opencode, and tells its v1 from its v2."""
