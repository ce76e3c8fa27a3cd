"""A small synthetic data set that needs no download."""

from flpn.data.creatures.folder import Creatures, draw_creatures

__all__ = ["Creatures", "draw_creatures"]
