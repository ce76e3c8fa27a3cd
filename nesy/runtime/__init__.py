"""One call of a theory: its groundings become tables, are checked, and go through a plan."""
