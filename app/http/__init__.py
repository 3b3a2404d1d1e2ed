"""The HTTP service. Routes only translate to and from the model and the store."""
