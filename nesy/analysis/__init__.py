"""What follows from formulas alone: where they read, what callables must compute, and what could go wrong."""
