"""Cut the tree above the chosen senses into macroclasses."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import networkx as nx
from nltk.corpus.reader.wordnet import Synset

from nesy.wordnet.lexicon import Lexicon

Groups = dict[Synset, list[Synset]]  # a macroclass, and the sense of each class in it


def macroclasses(senses: Sequence[Synset], lexicon: Lexicon, at_least: int) -> dict[Synset, Synset]:
    """The macroclass of each sense.

    The macroclasses start as the children of the narrowest sense that covers every class. The largest is
    then replaced by its own children while it holds over half of the classes, or there are too few.
    """
    narrower = nx.DiGraph()
    for sense in senses:
        for path in lexicon.paths(sense):
            narrower.add_node(path[0])
            narrower.add_edges_from(pairwise(path))
    roots = [sense for sense, parents in narrower.in_degree if not parents]
    groups = _divide(list(senses), roots, narrower)
    whole: set[Synset] = set()
    while divisible := sorted(set(groups) - whole):
        largest = max(divisible, key=lambda macro: len(groups[macro]))
        too_few = len(groups) < at_least
        if not too_few and 2 * len(groups[largest]) <= len(senses):
            break
        below = [sense for sense in groups[largest] if sense != largest]
        parts = _divide(below, list(narrower.successors(largest)), narrower)
        # Macroclasses of one class each would say nothing that the classes do not.
        if not parts or (not too_few and all(len(part) == 1 for part in parts.values())):
            whole.add(largest)
            continue
        groups[largest] = [sense for sense in groups[largest] if sense == largest]
        for macro, part in parts.items():
            groups[macro] = groups.get(macro, []) + part
        groups = {macro: members for macro, members in groups.items() if members}
    return {sense: macro for macro, members in groups.items() for sense in members}


def _divide(members: list[Synset], children: list[Synset], narrower: "nx.DiGraph[Synset]") -> Groups:
    """A sense below two children goes to the one that covers more, so that there are few small groups."""
    covered = {child: nx.descendants(narrower, child) | {child} for child in sorted(children)}
    sizes = {child: sum(sense in below for sense in members) for child, below in covered.items()}
    groups: Groups = defaultdict(list)
    for sense in members:
        above = (child for child in covered if sense in covered[child])
        groups[max(above, key=sizes.__getitem__)].append(sense)
    return {_narrowest(child, set(part), narrower): part for child, part in groups.items()}


def _narrowest(macro: Synset, members: set[Synset], narrower: "nx.DiGraph[Synset]") -> Synset:
    """Cars and ships are called `vehicle`, not `artifact`. A lone sense keeps the broad name."""
    if len(members) > 1:
        for child in sorted(narrower.successors(macro)):
            if members <= nx.descendants(narrower, child) | {child}:
                return _narrowest(child, members, narrower)
    return macro
