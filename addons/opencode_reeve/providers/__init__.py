"""Who the providers are: their addresses, models, prices and credentials."""
