"""The gradients of graphs, which tapes build on."""
