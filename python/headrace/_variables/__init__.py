"""The variables of graphs, and the scopes that share them by name."""
