"""The tabs below the graph."""
