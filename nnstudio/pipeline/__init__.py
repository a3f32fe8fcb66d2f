"""Whole jobs, from Settings to a Run. The window, the command line and the API all call these."""
