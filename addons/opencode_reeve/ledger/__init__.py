"""The ledger, gate.jsonl: one row for each attempt at a model."""
