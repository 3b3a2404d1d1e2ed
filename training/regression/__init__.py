"""Regressions of y on x, at which the cost's slopes start."""
