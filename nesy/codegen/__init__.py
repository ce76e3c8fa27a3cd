"""From a plan to a Python function, whose source is what `explain` prints."""
