"""How a fit runs: tasks, checkpoints, progress, the device and the optimiser."""
