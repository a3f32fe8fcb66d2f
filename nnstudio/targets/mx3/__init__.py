"""MemryX MX3: dataflow, with all weights on chip."""
