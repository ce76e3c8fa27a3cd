"""WordNet's nouns, looked up however a name is spelt."""

import re
import unicodedata
import warnings
from collections import defaultdict
from contextlib import suppress
from functools import cache

import nltk
from nltk.corpus.reader.wordnet import NOUN, Synset, WordNetCorpusReader, WordNetError

from nesy.errors import NesyError

SENSE_NAME = re.compile(r".+\.n\.\d+")  # seal.n.09
SENSE_OFFSET = re.compile(r"n(\d{8})")  # n02076196, as ImageNet names its classes


class WordNetMissingError(NesyError):
    """nltk's copy of WordNet is not installed."""


def words(name: str) -> list[str]:
    """`023.Brandt's_Cormorant` gives `brandts`, `cormorant`."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    plain = re.sub(r"^\d+[.)]|^\d{2,}[_-]|^/\w/|['’]", "", plain.strip())
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain).casefold())


class _Reader(WordNetCorpusReader):
    def map_wn(self, version: str = "wordnet") -> None:
        """Skip a table that only other languages need, and that takes longer to build than all the rest."""


class Lexicon:
    """The senses of nouns, and the broader senses above them."""

    def __init__(self, reader: WordNetCorpusReader) -> None:
        self._reader = reader
        self._lemmas: dict[str, list[str]] = defaultdict(list)
        for lemma in reader.all_lemma_names(NOUN):
            for spelling in {lemma, lemma.replace("'s", "")}:
                self._lemmas[re.sub(r"[\W_]", "", spelling)].append(lemma)
        self._paths: dict[Synset, list[list[Synset]]] = {}

    def senses(self, phrase: list[str]) -> list[Synset]:
        """The senses of these words, joined or apart, singular or plural; the commonest first."""
        spelt = "_".join(phrase)
        lemmas = [spelt, *self._lemmas.get("".join(phrase), [])]
        if singular := self._reader.morphy(phrase[-1], NOUN):
            lemmas += self._lemmas.get("".join([*phrase[:-1], singular]), [])
        return list(dict.fromkeys(sense for lemma in lemmas for sense in self._reader.synsets(lemma, NOUN)))

    def exact(self, name: str) -> Synset | None:
        """The sense that `name` identifies, if it is written like `seal.n.09` or `n02076196`."""
        with suppress(WordNetError, ValueError), warnings.catch_warnings(action="ignore"):
            if offset := SENSE_OFFSET.fullmatch(name):
                return self._reader.synset_from_pos_and_offset(NOUN, int(offset[1]))
            if SENSE_NAME.fullmatch(name):
                return self._reader.synset(name)
        return None

    def paths(self, sense: Synset) -> list[list[Synset]]:
        """Every way down from the broadest sense of all to this one."""
        if sense not in self._paths:
            self._paths[sense] = sense.hypernym_paths()
        return self._paths[sense]

    def lineage(self, sense: Synset) -> set[Synset]:
        """The sense and everything broader."""
        return {broader for path in self.paths(sense) for broader in path}


def installed_lexicon() -> Lexicon:
    return _read(tuple(nltk.data.path))


@cache
def _read(folders: tuple[str, ...]) -> Lexicon:
    for place in ("corpora/wordnet/", "corpora/wordnet.zip/wordnet/"):
        with suppress(LookupError), warnings.catch_warnings(action="ignore"):
            return Lexicon(_Reader(nltk.data.find(place, list(folders)), omw_reader=None))
    raise WordNetMissingError(
        "WordNet is not installed. Run `python -m nltk.downloader wordnet` (11 MB), "
        "or set NLTK_DATA to a folder that holds corpora/wordnet.zip."
    )
