"""The drawing of the graph, on screen and in files."""
