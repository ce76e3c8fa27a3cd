"""Group class names into macroclasses with WordNet."""

from nesy.extras import require_extra

try:
    from nesy.wordnet.hierarchy import Hierarchy, derive_hierarchy
    from nesy.wordnet.lexicon import WordNetMissingError
except ModuleNotFoundError:
    require_extra("wordnet", "WordNet")
    raise

__all__ = ["Hierarchy", "WordNetMissingError", "derive_hierarchy"]
