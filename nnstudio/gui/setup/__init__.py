"""The dock of settings. It changes them only through `Document.edit`, so that each change can be undone."""
