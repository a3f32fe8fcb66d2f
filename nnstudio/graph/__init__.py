"""ONNX in and out: load, repair, shapes, constant folding, grouping, layout, crop."""
