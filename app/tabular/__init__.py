"""A whole table's way through a model, a chunk at a time, for the commands and the service."""
