"""What Reeve serves under its own address, beside the tiers: the page, and its data."""
