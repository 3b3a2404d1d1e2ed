"""Draws of a whole table, whose rows share what the pairs leave unknown."""
