"""gate.jsonl: a row for each attempt at a model."""
