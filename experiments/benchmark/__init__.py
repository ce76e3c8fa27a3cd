"""nesy beside LTNtorch and hand-written PyTorch: `python -m experiments.benchmark`."""
