"""Graphs, tensors and sessions."""
