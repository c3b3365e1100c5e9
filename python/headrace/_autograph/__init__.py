"""AutoGraph. The malt library rewrites statements as calls, and the functions here run those or add them to a graph."""
