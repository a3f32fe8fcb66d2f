"""Graph and settings to Program: crop, fuse, check, map."""
