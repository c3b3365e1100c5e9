"""Eager execution. Each op is a graph of one node, which runs in one session for the whole process."""
