"""The neural method: c and f are networks, trained by the loss's gradient with Langevin draws."""
