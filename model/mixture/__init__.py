"""The closed form: a Gaussian mixture for each row of x."""
