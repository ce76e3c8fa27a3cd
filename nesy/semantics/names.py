"""Finding a semantics by its name."""

import importlib
import inspect
import sys
from pathlib import Path

from nesy.semantics.base import Semantics, one_of
from nesy.semantics.builtin import Godel, Log, Lukasiewicz, Product
from nesy.semantics.probability import Probability

SEMANTICS: dict[str, type[Semantics]] = {
    "product": Product,
    "log": Log,
    "lukasiewicz": Lukasiewicz,
    "godel": Godel,
}
NAMED = SEMANTICS | {"probability": Probability}  # which has no connectives on numbers


def find_semantics(given: str | Semantics | type[Semantics]) -> Semantics:
    """From a name, `module:Class` (also in the current folder), a class or an instance."""
    found: object = given
    if isinstance(given, str):
        found = _imported(given) if ":" in given else NAMED[one_of("semantics", given.lower(), NAMED)]
    if isinstance(found, type) and issubclass(found, Semantics):
        try:
            inspect.signature(found).bind()
        except TypeError as error:
            raise ValueError(
                f"{found.__name__} cannot be made without arguments ({error}): give them defaults, "
                "or name an instance"
            ) from None
        found = found()
    if not isinstance(found, Semantics):
        raise ValueError(f"{given!r} is no semantics: give one of {', '.join(NAMED)}, or a nesy.Semantics")
    if type(found).conjunction is Semantics.conjunction:
        raise ValueError(f"{type(found).__name__} must define `conjunction(self, a, b)`")
    return found


def _imported(reference: str) -> object:
    module, _, name = reference.partition(":")
    sys.path.append(str(Path.cwd()))
    try:
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError) as error:
        raise ValueError(f"cannot load the semantics `{reference}`: {error}") from error
    finally:
        sys.path.remove(str(Path.cwd()))
