"""Choose senses for all names at once: among animals a seal is an animal, and among stamps a stamp."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import exp, fsum, log, log1p
from statistics import median

from nltk.corpus.reader.wordnet import Synset

from nesy.wordnet.lexicon import Lexicon, words

RARITY_COST = 2.0  # times log(n), for a word's n-th commonest sense
LEADING_WORDS_COST = 4.0  # English puts the noun last: a fish crow is a crow
ROUNDS = 5
LEAST_FIT = 0.7  # of the median, for a sense that was guessed from part of a name
NEAR = 3  # a sense, its parents and its grandparents
LONGEST_PHRASE = 9  # words, in WordNet
TAXON = "taxonomic_group.n.01"


@dataclass(frozen=True)
class Candidate:
    sense: Synset
    cost: float = 0.0
    guessed: bool = False  # from a part of the name


def candidates(name: str, lexicon: Lexicon) -> list[Candidate]:
    """The senses of the whole name or, failing that, of its longest known end and start."""
    if sense := lexicon.exact(name):
        return [Candidate(sense)]
    phrase = words(name)
    if whole := _first_known([phrase], lexicon):
        return list(_ranked(whole, lexicon))
    lengths = range(min(len(phrase) - 1, LONGEST_PHRASE), 0, -1)
    end = _first_known([phrase[-length:] for length in lengths], lexicon)
    start = _first_known([phrase[:length] for length in lengths], lexicon)
    return [*_ranked(end, lexicon, guessed=True), *_ranked(start, lexicon, LEADING_WORDS_COST, guessed=True)]


def _first_known(phrases: list[list[str]], lexicon: Lexicon) -> list[Synset]:
    return next(filter(None, (lexicon.senses(phrase) for phrase in phrases if phrase)), [])


def _ranked(
    senses: list[Synset], lexicon: Lexicon, cost: float = 0.0, guessed: bool = False
) -> Iterator[Candidate]:
    for rank, sense in enumerate(senses, start=1):
        # WordNet files a genus under `group`, far from its members: Geococcyx should be the roadrunner.
        is_taxon = any(broader.name() == TAXON for broader in lexicon.lineage(sense))
        for meant in [sense, *(sorted(sense.member_meronyms())[:1] if is_taxon else [])]:
            yield Candidate(meant, cost + RARITY_COST * log(rank), guessed)


def choose(options: Sequence[list[Candidate]], lexicon: Lexicon) -> list[Candidate | None]:
    """One candidate a name, or None for a name that has none, or only a guess that is far from the rest.

    Each name votes for the broader senses of its candidates, in proportion to its belief in them. It then
    believes most in the candidates whose lineage has the other names' votes, and all vote again.
    """
    # Twenty kinds of sparrow are one voter, or they would confirm each other in any sense of `sparrow`.
    voters = dict.fromkeys(tuple(own) for own in options if own)
    ballots = {own: _ballot(own, [-option.cost for option in own], lexicon) for own in voters}
    votes: Counter[Synset] = Counter()
    for ballot in ballots.values():
        votes.update(ballot)
    best = {}
    for _ in range(ROUNDS):
        for own in voters:
            votes.subtract(ballots[own])
            scores = [_support(option.sense, votes, lexicon) - option.cost for option in own]
            best[own] = own[scores.index(max(scores))]
            ballots[own] = _ballot(own, scores, lexicon)
            votes.update(ballots[own])
    return _without_wild_guesses([best.get(tuple(own)) for own in options], lexicon)


def _support(sense: Synset, votes: Counter[Synset], lexicon: Lexicon) -> float:
    """The logarithm lets a few close relatives outweigh a distant crowd."""
    return fsum(log1p(max(votes[broader], 0)) for broader in lexicon.lineage(sense))


def _ballot(own: Sequence[Candidate], scores: list[float], lexicon: Lexicon) -> Counter[Synset]:
    best = max(scores, default=0.0)
    beliefs = [exp(score - best) for score in scores]
    total = sum(beliefs)
    ballot: Counter[Synset] = Counter()
    for option, belief in zip(own, beliefs, strict=True):
        ballot.update(dict.fromkeys(lexicon.lineage(option.sense), belief / total))
    return ballot


def _without_wild_guesses(chosen: list[Candidate | None], lexicon: Lexicon) -> list[Candidate | None]:
    """Among birds, a green violetear is not the colour green."""
    lineages = {choice: lexicon.lineage(choice.sense) for choice in chosen if choice}
    if not lineages:
        return chosen
    votes = Counter(broader for choice in chosen if choice for broader in lineages[choice])
    fits = {choice: sum(votes[broader] - 1 for broader in lineage) for choice, lineage in lineages.items()}
    least = LEAST_FIT * median(fits[choice] for choice in chosen if choice)
    certain = {broader for choice, lineage in lineages.items() if not choice.guessed for broader in lineage}

    def is_wild(choice: Candidate) -> bool:
        near = {broader for path in lexicon.paths(choice.sense) for broader in path[-NEAR:]}
        return fits[choice] < least and not near & certain

    return [None if choice and is_wild(choice) else choice for choice in chosen]
