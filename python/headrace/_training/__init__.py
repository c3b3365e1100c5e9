"""Optimizers, and what else is done with gradients."""
