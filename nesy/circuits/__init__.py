"""Ground formula → circuit → probabilities, best worlds and samples. It knows nothing of calls."""
