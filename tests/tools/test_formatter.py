from random import Random

import pytest

from nesy.errors import KBError
from nesy.knowledge import parse
from nesy.language.tokens import scan
from nesy.tools.formatter import WIDTH, format_source
from tests.language.texts import SOUND, pick, source, words

LAID_OUT = """\
# A title.

include "smokers.kb"
sort Level = -2..2  # both ends count
sort Long = {
    aardvark, buffalo, chimpanzee, dalmatian, elephant, fox, giraffe, "humpback whale",
    ibex,  # a goat
    # Not yet photographed.
    jackal,
}
func rank(Long, Level): Real = {(fox, -1): -2.5, (ibex, 0): 3}

def close(x: Image, y: Image) = cos(embed(x), embed(y)) > -th - 1

axiom attribute [weight = 2]:
    forall[p = 4] x in Image, a in Attribute
    where relevance(label(x), a) > 0 and attention(x, a) > th_att:
        hasAttribute(x, a)

axiom long:
    ∀ diag(x ∈ Image, y ∈ View):
        isOfClass(x, label(x)) and ¬isOfMacro(x, macro(label(x)))
        -> (
            hasAttribute(x, stripes_on_the_back)
            or hasAttribute(x, spots_on_the_belly)
            or hasAttribute(y, long_tail)
        )

def rate(g: Group) = mean(x in Person where group(x) == g: if(old(x), -1, hired(x)))

axiom parity:
    soft(
        sum(
            x in Person, a in Attribute where relevance(label(x), a) > 0 and seen(x):
                -hasAttribute(x, a) * attention(x, a)
        )
        <= count(diag(x in Image, y in View): seen(x)),
        width
    )
"""


def formatted(text):
    return format_source(source(text))


def scattered(text, random, gaps):
    return "".join(word + random.choice(gaps).format(index) for index, word in enumerate(words(text)))


def essence(text):
    """The tokens, without a comma that ends a table, and the comments."""
    comments = [token.value for token in scan(source(text)) if token.kind == "comment"]
    return " ".join(words(text)).replace(", }", "}"), comments


def test_the_layout():
    squeezed = (
        LAID_OUT.replace("\n        ", " ").replace(", ", ",").replace(" = ", "=").replace("\n\n", "\n\n\n")
    )
    assert formatted(squeezed) == formatted(LAID_OUT) == LAID_OUT


@pytest.mark.parametrize("seed", range(4))
def test_formatting_is_idempotent_and_keeps_tokens_comments_and_meaning(seed):
    random = Random(seed)
    for _ in range(20):
        gaps = [" "] * random.choice([2, 30]) + ["\n", "\n\n\n", "\t", " # end {} \n", "\n  # own {}\n"]
        text = scattered(pick(random), random, gaps)
        once = formatted(text)
        assert formatted(once) == once
        assert essence(once) == essence(text)
        assert parse(once).axioms == parse(text).axioms
        assert not any(line.endswith(" ") for line in once.split("\n"))


def test_the_layout_does_not_depend_on_spacing_and_fits_the_width():
    for text in SOUND[:12]:
        once = formatted(scattered(text, Random(0), [" "]))
        assert once == formatted(scattered(text, Random(1), [" ", "\n", "\t  "]))
        assert max(map(len, once.split("\n"))) <= WIDTH


@pytest.mark.parametrize("text", ["", "# only a comment\n", "sort A = {}\n", "sort A = 1. ..2\n"])
def test_odd_texts_stay_as_they_are(text):
    assert formatted(text) == text


def test_the_deepest_nesting_is_formatted():
    text = "axiom a: " + "not (" * 200 + "true" + ")" * 200
    assert essence(formatted(text)) == essence(text)


def test_text_that_does_not_parse_is_refused():
    with pytest.raises(KBError, match="Write `and`"):
        formatted("axiom a: p && q")
