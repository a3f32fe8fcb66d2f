"""Hailo-8 and 8L: dataflow, in contexts that are loaded in turn."""
