"""Distillation of the ensemble into the one small model that is served."""
