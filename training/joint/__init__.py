"""What the rows of a table share in a joint draw, from the pairs and their held-out residuals."""
