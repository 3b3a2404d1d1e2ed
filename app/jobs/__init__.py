"""Training jobs: checking a request, the worker, and the processes that read and train."""
