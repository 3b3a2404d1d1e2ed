"""What a fit found, and how far to trust it."""
