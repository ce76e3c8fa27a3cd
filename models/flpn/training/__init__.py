"""Fitting a model to a knowledge base: batches, the one loop, folds and checkpoints."""
