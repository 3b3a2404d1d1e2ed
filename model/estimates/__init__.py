"""Numbers about a whole table, with intervals that count what its missing y leave unknown."""
