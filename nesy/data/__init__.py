"""Data files as groundings."""
