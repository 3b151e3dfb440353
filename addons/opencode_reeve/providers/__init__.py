"""The providers: their addresses, models, prices and credentials."""
