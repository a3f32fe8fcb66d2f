"""Plots, for the window and for saved pictures alike."""
