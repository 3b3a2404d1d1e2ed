"""The neural model: a sampler, with no density."""
