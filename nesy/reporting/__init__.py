"""Showing a theory to its author: reports on results, plans, and exported code."""
