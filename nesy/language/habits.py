"""Says why a statement does not parse, and knows the habits that people bring from other languages."""

import unicodedata
from dataclasses import dataclass

from nesy.errors import did_you_mean, nearest
from nesy.language import limits
from nesy.language.source import Fault
from nesy.language.tokens import COMPARISONS, Token
from nesy.logic.spelling import KEYWORDS, STATEMENTS

# Words of other languages, in lower case, each with our spelling.
WORDS = {keyword: keyword for keyword in KEYWORDS} | {
    "implies": "->", "then": "->", "iff": "<->", "equiv": "<->", "all": "forall", "for": "forall",
    "every": "forall", "for_all": "forall", "foreach": "forall", "any": "exists", "some": "exists",
    "exist": "exists", "if": "where", "when": "where", "with": "where", "st": "where", "is": "==",
}  # fmt: skip
STATEMENT_WORDS = {
    "predicate": "pred", "relation": "rel", "fact": "rel", "function": "func", "fn": "func",
    "type": "sort", "domain": "sort", "enum": "sort", "class": "sort", "parameter": "param",
    "const": "param", "let": "def", "define": "def", "rule": "axiom", "constraint": "axiom",
    "import": "include", "use": "include",
}  # fmt: skip
FORMS = {
    "include": 'include "other.kb"',
    "sort": "sort Image`, `sort Class = {cat, dog}` or `sort Digit = 0..9",
    "param": "param threshold = 0.5",
    "func": "func label(Image): Class",
    "rel": "rel likes(Person, Person) = {(ann, bob)}",
    "pred": "pred isOfClass(Image, Class)",
    "def": "def name(x: Image) = ...",
    "axiom": "axiom name: forall x in Image: ...",
}
QUANTIFIER_FORM = "Write a quantifier as `forall x, y in Image where guard: formula`."
COMMENT = "A comment starts with `#`."
NO_TERMINATOR = "A statement ends by itself, and `:` comes before a quantifier's formula."
POWER = "There is no power: write `x * x`."
BACKWARDS = "Write the premise first: `premise -> conclusion`."
EXACTLY_ONE = "Write `count(x in Sort: formula) == 1`."
EXTREME_FORM = (
    "To bound the least or the largest, compare each under `forall` or `exists`. For shortest paths, write a "
    "recursive formula over a pred that is grounded by `nesy.log_truth(-lengths)`."
)
TOTAL_FORM = "Write a total as `sum(x in Image where guard: term)`, with `count`, `sum` or `mean`."
CONDITIONAL = "Write `premise -> conclusion` for a formula, and `if(condition, a, b)` for a term."
SIGNS = {
    ";": "Leave it out: a statement ends by itself.",
    ".": NO_TERMINATOR,
    "\\": "Leave it out: line breaks carry no meaning.",
    "/*": COMMENT,
    "**": POWER,
    "^": f"Write `and` for a conjunction. {POWER}",
    "<-": BACKWARDS,
    ":-": BACKWARDS,
}
CLOSERS = {"(": ")", "[": "]", "{": "}"}


@dataclass(frozen=True)
class Site:
    """Where the parser stopped."""

    keyword: Token  # the first of the statement
    stack: list[Token]  # of the rules that are begun and not finished
    last: Token
    token: Token
    following: Token
    accepted: set[str]


def starts_line(token: Token) -> bool:
    text, index = token.source.text, token.start
    while index and text[index - 1] in " \t":
        index -= 1
    return index == 0 or text[index - 1] == "\n"


def foreign_operator(token: Token, ours: str) -> Fault:
    return token.fault(f"{token.cited} is not part of this language", f"Write `{ours}`.")


def explain(site: Site) -> Fault:
    for rule in (_stray, _statement_word, _keyword_as_name, _foreign_word, _operator, _missing_part):
        if fault := rule(site):
            return fault
    found = "the statement ends" if site.token.kind == "end" else f"found {site.token.cited}"
    return site.token.fault(f"expected {_expected(site)}, but {found}", _form(site))


def _stray(site: Site) -> Fault | None:
    token = site.token
    if token.kind != "stray":
        return None
    text = token.value
    if text in SIGNS:
        return token.fault(f"{token.cited} is not part of this language", SIGNS[text])
    if text[0] == '"':
        return token.fault(
            "this quoted name is not closed on its line, or has an unknown escape",
            'End it with `"`. The escapes are \\" \\\\ \\n \\r \\t \\uXXXX and \\UXXXXXXXX.',
        )
    if text[0] in "'`“”„‘’«":
        return token.fault("these quotes are not part of this language", 'Use straight double quotes: `"`.')
    if text[0] in "0123456789.":
        return token.fault(f"{token.cited} is too large", f"A whole number is at most {limits.INTEGER}.")
    odd = next((c for c in text if not f"a{c}".isidentifier()), text[0])
    name = unicodedata.name(odd, f"U+{ord(odd):04X}").lower()
    return token.fault(f"the character `{odd}` ({name}) cannot stand here", _quoting(site))


def _quoting(site: Site) -> str:
    in_table = _unclosed(site, "{") is not None
    return 'Quote a member that is no identifier: `"blue+whale"`.' if in_table else _form(site)


def _statement_word(site: Site) -> Fault | None:
    token = site.token
    if token.kind in ("//", "%") and (token is site.keyword or starts_line(token) or "end" in site.accepted):
        return token.fault(f"{token.cited} does not start a comment", COMMENT)
    if token.kind in ("forall", "exists") and "end" in site.accepted and starts_line(token):
        return token.fault("a formula cannot stand by itself", "Put `axiom name:` before it.")
    if token is not site.keyword:
        return None
    if token.kind == "name":
        ours = STATEMENT_WORDS.get(token.value.lower()) or nearest(token.value, STATEMENTS)
        if ours:
            return token.fault(f"{token.cited} does not start a statement", f"Did you mean `{ours}`?")
    remedy = f"A statement starts with one of {', '.join(STATEMENTS)}. A formula needs `axiom name:` first."
    return token.fault(f"{token.cited} does not start a statement", remedy)


def _keyword_as_name(site: Site) -> Fault | None:
    token = site.token
    if site.last is site.keyword and site.keyword.kind != "include" and token.kind in (":", "[", "forall"):
        return token.fault(f"the {site.keyword.kind} needs a name", _form(site))
    if token.kind not in KEYWORDS or "name" not in site.accepted:
        return None
    if "not" in site.accepted and token.kind not in STATEMENTS and site.following.kind not in (",", ")"):
        return None
    if "string" in site.accepted and token.kind in ("not", "forall", "exists") and not _unclosed(site, "{"):
        return token.fault(f"{token.cited} cannot stand inside a term", "Put the formula in brackets.")
    remedy = f'To name a member so, quote it: `"{token.value}"`.' if "string" in site.accepted else ""
    return token.fault(f"{token.cited} is a keyword, so it cannot be a name", remedy or "Choose another.")


def _foreign_word(site: Site) -> Fault | None:
    if site.last.kind in ("//", "%"):
        return None
    if site.last.kind == "name" and site.last.value.lower() == "if":
        return site.last.fault("`if` is written as a call", CONDITIONAL)
    if site.token.kind == "name":
        if site.token.value.lower() == "xor":
            return site.token.fault("`xor` is not part of this language", "Write `not (a <-> b)`.")
        ours = WORDS.get(site.token.value.lower())
        if ours in site.accepted:
            return foreign_operator(site.token, ours)
        if site.token.value == "if" and "and" in site.accepted:
            return site.token.fault("`if` is written as a call", CONDITIONAL)
        if site.token.value == "for" and ")" in site.accepted:
            return site.token.fault(
                "the binders come first, without `for`", f"{TOTAL_FORM} {QUANTIFIER_FORM}"
            )
    if site.last.kind == "name" and site.token.kind == "name" and site.keyword.kind in ("def", "axiom"):
        starters = ("forall", "exists", "not")
        if (ours := WORDS.get(site.last.value.lower())) in starters:
            return foreign_operator(site.last, ours)
        if remedy := did_you_mean(site.last.value, starters[:2]):
            return site.last.fault(f"{site.last.cited} is not a keyword", remedy)
    return None


def _operator(site: Site) -> Fault | None:
    token, pending = site.token, {token.kind for token in site.stack[-2:]}
    if token.kind == "=" and "==" in site.accepted:
        return token.fault("`=` does not compare", "Write `==`.")
    if token.kind == "==" and "=" in site.accepted:
        return token.fault("`==` only compares", "Write `=`.")
    if token.kind == "<->" and site.last.kind not in ("<->", ":", "(") and "name" not in site.accepted:
        return token.fault("`<->` does not chain", "Write `(a <-> b) and (b <-> c)`, or add brackets.")
    if token.kind in COMPARISONS and pending.intersection(COMPARISONS) and "name" not in site.accepted:
        return token.fault("comparisons do not chain", "Write `a < b and b < c`.")
    if token.kind == "->" and site.keyword.kind == "func":
        return token.fault("a func's type follows `:`, not `->`", _form(site))
    if token.kind == "," and site.accepted == {":"} and "where" in pending:
        return token.fault("a guard is one formula", "Join its conditions with `and`.")
    if token.kind == "in" and "and" in site.accepted:
        if [each.text for each in site.stack[-3:-1]] in (["min", "("], ["max", "("]):
            return token.fault(f"{site.stack[-3].cited} takes numbers, and no binders", EXTREME_FORM)
        remedy = "Test with `==`, or declare a `rel`."
        remedy += f" {TOTAL_FORM}" if _unclosed(site, "(") else ""
        return token.fault("`in` only binds the variable of a quantifier or a total", remedy)
    return None


def _missing_part(site: Site) -> Fault | None:
    last, token = site.last, site.token
    if last.kind == "in":
        return token.fault("the name of a sort must follow `in`", "Declare one, as in `sort Digit = 0..9`.")
    if "in" in site.accepted and last.kind == "name" and token.kind == "(":
        return last.fault(f"a binder is expected here, but {last.cited} is called", _binding_form(site))
    if "in" in site.accepted and last.kind == "name":
        return last.fault(f"{last.cited} needs a sort", f"Write `{last.text} in Sort`, with its sort's name.")
    if site.keyword.kind == "def" and site.accepted == {":"} and len(site.stack) > 2:
        return last.fault(f"{last.cited} needs a type", f"Write `{last.text}: Sort`, with its sort's name.")
    opener = _unclosed(site, *CLOSERS)
    if opener and token.kind == "end" and CLOSERS[opener.kind] in site.accepted:
        return opener.fault(f"this {opener.cited} is never closed", f"Add `{CLOSERS[opener.kind]}`.")
    if not opener and token.kind in CLOSERS.values() and "name" not in site.accepted:
        return token.fault(f"this {token.cited} closes nothing", "Remove it, or add its opening bracket.")
    return None


def _unclosed(site: Site, *kinds: str) -> Token | None:
    """The innermost open bracket of those kinds."""
    opened: list[Token] = []
    for token in site.stack:
        if token.kind in kinds:
            opened.append(token)
        elif opened and token.kind == CLOSERS[opened[-1].kind]:
            opened.pop()
    return opened[-1] if opened else None


def _expected(site: Site) -> str:
    if "true" in site.accepted:
        return "a formula" if "not" in site.accepted else "a term"
    words = {"name": "a name", "number": "a number", "string": "a quoted name", "end": "the next statement"}
    marks = ("where", "in", ":", ",", "=", "..", ")", "]", "}")
    operand_done = "and" in site.accepted or "+" in site.accepted
    options = ["an operator"] if operand_done else [f"`{mark}`" for mark in "({" if mark in site.accepted]
    options += [f"`{mark}`" for mark in marks if mark in site.accepted]
    options += [word for kind, word in words.items() if kind in site.accepted]
    return " or ".join(filter(None, [", ".join(options[:-1]), *options[-1:]]))


def _binding_form(site: Site) -> str:
    openers = [each for each in site.stack if each.type == "TOTAL" or each.kind in ("forall", "exists")]
    return TOTAL_FORM if openers and openers[-1].type == "TOTAL" else QUANTIFIER_FORM


def _form(site: Site) -> str:
    if "where" in site.accepted or "diag" in site.accepted:
        return _binding_form(site)
    if site.token.kind == ")" and ":" in site.accepted and _binding_form(site) is TOTAL_FORM:
        return "Add `: true` to count every tuple, or `: term` for a `sum` or a `mean`."
    if "and" in site.accepted and site.token.kind in ("name", ",", "("):
        return "Join formulas with `and`, `or` or `->`."
    if "true" in site.accepted or "and" in site.accepted:
        return "Complete the formula, or remove what is left over."
    if _unclosed(site, "{") and site.token.kind != "end" and "," in site.accepted:
        return 'Put commas between members, and quote one that is no identifier: `"blue whale"`.'
    return f"The form is `{FORMS[site.keyword.kind]}`." if site.keyword.kind in FORMS else "Remove it."
