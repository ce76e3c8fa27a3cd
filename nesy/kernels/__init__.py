"""The PyTorch functions that generated code calls. They know tensors, and nothing of formulas."""
