"""Formulas that differ only in members, signs and preds become one formula over a new sort."""
