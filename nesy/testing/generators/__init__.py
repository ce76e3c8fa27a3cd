"""Random knowledge bases and groundings, from any `random.Random`."""
