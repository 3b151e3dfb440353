"""`reeve setup`."""
