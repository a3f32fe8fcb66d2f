"""Program and samples to Drift."""
