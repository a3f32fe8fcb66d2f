"""Number formats as NumPy functions."""
