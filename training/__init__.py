"""Tables in, model out. Only the modules that fit import torch."""
