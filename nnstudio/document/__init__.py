"""The window's state, without Qt: settings and their history, results, the selection, and background jobs."""
