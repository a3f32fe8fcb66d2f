"""Program to Timing."""
