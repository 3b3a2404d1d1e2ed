"""The model file: its container, its manifest, its networks, and the upgrade of older formats."""
