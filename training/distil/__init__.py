"""The one compact model that the stack teaches, and that is served."""
