"""fewpair for Python programs and notebooks."""
