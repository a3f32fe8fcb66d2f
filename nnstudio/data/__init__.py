"""What users bring beside the model: samples, labels and board dumps."""
