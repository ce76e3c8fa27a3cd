"""Group class names into macroclasses with WordNet."""

from nesy.wordnet.hierarchy import Hierarchy, derive_hierarchy
from nesy.wordnet.lexicon import WordNetMissingError

__all__ = ["Hierarchy", "WordNetMissingError", "derive_hierarchy"]
