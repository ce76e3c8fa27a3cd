"""Checked knowledge: typed formulas and their declarations. Nothing here imports torch."""
