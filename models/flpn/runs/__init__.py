"""A run's folder: writing it, and using the model in it."""

from flpn.runs.run import Attention, Guess, Prediction, Run, load

__all__ = ["Attention", "Guess", "Prediction", "Run", "load"]
