"""nnstudio."""
