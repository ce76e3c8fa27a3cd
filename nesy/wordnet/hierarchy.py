"""From class names to macroclasses, and those as `.kb` text."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from nltk.corpus.reader.wordnet import Synset

from nesy.errors import NesyError, did_you_mean, printable
from nesy.language.source import Source
from nesy.logic.spelling import quote
from nesy.tools.formatter import format_source
from nesy.wordnet.grouping import macroclasses
from nesy.wordnet.lexicon import Lexicon, installed_lexicon, words
from nesy.wordnet.senses import Candidate, candidates, choose


@dataclass(frozen=True)
class Hierarchy:
    """Every class's macroclass. A class that WordNet could not place is a macroclass of its own."""

    macro: dict[str, str]  # in the order of the classes
    senses: dict[str, str]  # such as seal: seal.n.09, for the classes that were placed
    meanings: dict[str, dict[str, str]]  # for each class, the definition of every sense considered

    @property
    def macroclasses(self) -> list[str]:
        return sorted(set(self.macro.values()))

    @property
    def unplaced(self) -> list[str]:
        return [name for name in self.macro if name not in self.senses]

    def to_kb(self, include: str | None = None) -> str:
        """Declarations of `Class`, `Macro` and `macro`, with each class's sense in a comment."""
        table = "".join(
            f"{quote(name)}: {quote(macro)},  # {self.senses.get(name, 'not placed')}\n"
            for name, macro in self.macro.items()
        )
        statements = [
            f"sort Class = {{{', '.join(map(quote, self.macro))}}}",
            f"sort Macro = {{{', '.join(map(quote, self.macroclasses))}}}",
            f"func macro(Class): Macro = {{\n{table}}}",
        ]
        if include:
            statements.insert(0, f"include {json.dumps(include, ensure_ascii=False)}")
        return format_source(Source("\n\n".join(statements), "<hierarchy>", Path()))

    def describe_senses(self) -> str:
        """Each class with the senses that it might have, and a star at the one chosen."""
        lines = []
        for name, meanings in self.meanings.items():
            lines.append(printable(name))
            for sense, definition in meanings.items():
                lines.append(f"  {'*' if sense == self.senses.get(name) else ' '} {sense}: {definition}")
        return "\n".join(lines) + "\n"


def derive_hierarchy(
    classes: Sequence[str], *, senses: Mapping[str, str] | None = None, at_least: int = 2
) -> Hierarchy:
    """Group classes by WordNet, into at least `at_least` macroclasses where it can.

    `senses` overrides the choice for some classes, with a sense or with a word to look up instead:

        derive_hierarchy(["seal", "otter", "gadwall"], senses={"seal": "seal.n.09", "gadwall": "duck"})
    """
    if repeated := [name for name, count in Counter(classes).items() if count > 1]:
        raise NesyError(f"The class `{repeated[0]}` is listed twice.")
    lexicon = installed_lexicon()
    options = {name: candidates(name, lexicon) for name in classes}
    for name, meant in (senses or {}).items():
        options |= dict.fromkeys(_classes_called(name, options), _override(name, meant, lexicon))
    choices = choose(list(options.values()), lexicon)
    chosen = {name: choice.sense for name, choice in zip(classes, choices, strict=True) if choice}
    if not chosen:
        raise NesyError("WordNet knows none of these class names. It has English nouns only.")
    macro_of = macroclasses(list(chosen.values()), lexicon, at_least)
    names = _short_names(set(macro_of.values()), taken={name for name in classes if name not in chosen})
    return Hierarchy(
        macro={name: names[macro_of[chosen[name]]] if name in chosen else name for name in classes},
        senses={name: sense.name() for name, sense in chosen.items()},
        meanings={
            name: {option.sense.name(): option.sense.definition() for option in own}
            for name, own in options.items()
        },
    )


def _classes_called(name: str, options: dict[str, list[Candidate]]) -> list[str]:
    """That class or, failing that, the classes that end in those words and that WordNet lacks."""
    phrase = words(name)
    unknown = [known for known, own in options.items() if all(option.guessed for option in own)]
    matches = (
        [known for known in options if known == name]
        or [known for known in options if words(known) == phrase]
        or [known for known in unknown if words(known)[-len(phrase) :] == phrase]
    )
    if not matches:
        remedy = did_you_mean(name, options)
        raise NesyError(f"A sense is given for `{name}`, which is not one of the classes. {remedy}".strip())
    return matches


def _override(name: str, meant: str, lexicon: Lexicon) -> list[Candidate]:
    if options := [option for option in candidates(meant, lexicon) if not option.guessed]:
        return options
    word = meant.partition(".")[0]
    known = [f"  {option.sense.name()}: {option.sense.definition()}" for option in candidates(word, lexicon)]
    remedy = "\n".join([f" The senses of `{word}` are:", *known]) if known else ""
    raise NesyError(f"WordNet has no noun `{meant}`, the sense given for `{name}`.{remedy}")


def _short_names(macros: set[Synset], taken: set[str]) -> dict[Synset, str]:
    """`carnivore` for carnivore.n.01, unless another macroclass has that name too."""
    short = {macro: macro.name().rsplit(".", 2)[0] for macro in macros}
    uses = Counter([*short.values(), *taken])
    return {macro: name if uses[name] == 1 else macro.name() for macro, name in short.items()}
