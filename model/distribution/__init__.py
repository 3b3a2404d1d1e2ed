"""What every method answers, and the parts of that which they share."""
