"""Everything that depends on opencode's files, tools and API, in v1 and v2."""
