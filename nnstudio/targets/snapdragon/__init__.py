"""Qualcomm Snapdragon: a DSP, a GPU and a CPU, with fallback between them."""
