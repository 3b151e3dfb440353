"""What the tests run against. Only the provider is scripted, and it shares no code with Reeve."""
