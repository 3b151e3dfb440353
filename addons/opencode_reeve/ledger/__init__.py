"""What Reeve writes down: a row for each attempt at a model, and a record of each subagent."""
