"""A graph can hold text, but no object of ours. So it holds a key, by which the object is found."""

from itertools import count
from typing import Any
from weakref import WeakValueDictionary

_found: WeakValueDictionary[str, Any] = WeakValueDictionary()
_numbers = count()


def key_for(owner: object) -> str:
    """A new key. It does not keep its owner alive."""
    key = f"{type(owner).__name__} {next(_numbers)}"
    _found[key] = owner
    return key


def find(key: str) -> Any:
    return _found[key]
