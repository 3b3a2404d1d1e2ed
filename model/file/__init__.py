"""The model file: its container, its manifest and its networks."""
