"""A run's folder: its format, and using the model in it."""

from flpn.runs.predictions import Guess, Prediction
from flpn.runs.run import Attention, Run, load

__all__ = ["Attention", "Guess", "Prediction", "Run", "load"]
