"""The hot path: finding a model, admitting a request, and answering it."""
