"""Match names as people type them: in any case, with spaces, underscores, hyphens or plus signs."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

from flpn.errors import FlpnError
from nesy import wording
from nesy.errors import did_you_mean


@lru_cache(maxsize=4096)  # the folders of a path come again with every image
def loose(name: str) -> str:
    """`Blue Whale`, `blue_whale` and `blue+whale` all give `bluewhale`; `B+` and `1_11` keep their marks."""
    folded = unicodedata.normalize("NFKC", name).casefold().strip()
    spaced = re.sub(r"(?<=[^\s_+-])[\s_+-]+(?=[^\s_+-])", " ", folded)
    return re.sub(r"(?<!\d) | (?!\d)", "", spaced)


def listing(names: Iterable[object]) -> str:
    """The first few names for a message, and how many more there are."""
    return wording.listing([f"`{name}`" for name in names])


def require_distinct(names: Iterable[str], place: object) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise FlpnError(f"{place}: more than one class is named {listing(repeated)}.")


class Names:
    """Finds the position of a name in a list. The exact spelling wins over a loose one."""

    def __init__(self, names: Sequence[str], kind: str) -> None:
        self.names = names
        self.kind = kind
        self._exact = {name: position for position, name in enumerate(names)}
        self._loose: dict[str, list[int]] = defaultdict(list)
        for position, name in enumerate(names):
            self._loose[loose(name)].append(position)

    def matches(self, name: str) -> list[int]:
        return [self._exact[name]] if name in self._exact else self._loose.get(loose(name), [])

    def spelling(self, name: str) -> str:
        """The list's own spelling of `name`, or `name` itself if it is new."""
        matches = self.matches(name)
        return self.names[matches[0]] if len(matches) == 1 else name

    def find(self, name: str, place: object) -> int:
        matches = self.matches(name)
        if len(matches) == 1:
            return matches[0]
        if matches:
            rivals = listing(self.names[position] for position in matches)
            raise FlpnError(f"{place}: `{name}` could be any of {rivals}. Spell it exactly as one of them.")
        raise FlpnError(f"{place}: `{name}` is not {self.kind}. {did_you_mean(name, self.names)}".rstrip())
