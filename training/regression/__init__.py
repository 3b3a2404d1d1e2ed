"""The regressors, and their blend: the mean of y given x."""
