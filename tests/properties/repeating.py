"""A random knowledge base with its axioms repeated, as people write ontologies and sets of clauses."""

import re

import nesy

MEMBERS = {"C": "uvw", "D": "012", "F": "0123456"}
TWIN = {"p": "q", "q": "p", "r": "s", "s": "r"}
ATOM = re.compile(r"\b([pqrs])((?:[A-F]|Real|Int)*)\b(?! =)")
MEMBER = re.compile(r"(?<![\w.])[uvw](?!\w| in)|(?:(?<=\()|(?<=, )|(?<== ))[01](?=[,):])|(?<=[<>] )0\.3137")
SIGNATURES = (("", "C", "F", "CD"), ("A", "AC", "FA", "DAC"), ("AB", "BA", "ABC"))


def _variant(formula, random):
    def atom(found):
        letter = random.choice((found[1], found[1], TWIN[found[1]]))
        return "not " * (letter in "pq" and random.randrange(4) == 0) + letter + found[2]

    def member(found):
        return random.choice("uvw" if found[0] in "uvw" else "01" if found[0] in "01" else ("0.3137", "0.71"))

    varied = MEMBER.sub(member, ATOM.sub(atom, formula))
    return re.sub(r"\bx\b", random.choice(("x", "one")), varied)


def _clause(random, signatures):
    def literal():
        sorts = random.choice(signatures)
        arguments = ", ".join(random.choice(MEMBERS[s]) if s in MEMBERS else s.lower() for s in sorts)
        return "not " * random.randrange(2) + random.choice("ppq") + sorts + f"({arguments})" * bool(sorts)

    literals = [literal() for _ in range(random.randint(1, 6))]
    cut = random.randrange(len(literals))
    return " and ".join(literals[:cut]) + " -> " * bool(cut) + " or ".join(literals[cut:])


def _clauses(random):
    at = random.randrange(3)
    signatures = random.sample(SIGNATURES[at], random.randint(1, 2))
    guard = random.choice(("", "", " where rA(a)", " where rAC(a, u)"))
    start = ("", f"forall a in A{guard}: ", f"forall a in A, b in B{guard}: ")[at]
    clauses = [_clause(random, signatures) for _ in range(random.randint(3, 7))]
    if random.randrange(2):
        return [_variant(start, random) + clause for clause in clauses]
    return [start + random.choice((" and ", " and ", " or ")).join(f"({clause})" for clause in clauses)]


def _text(statements, formulas, random):
    """With a declaration for each new symbol."""
    declared = {line.split()[1].split("(")[0]: line for line in statements}
    for found in ATOM.finditer(" ".join(formulas)):
        sorts = re.findall("Real|Int|[A-F]", found[2])
        kind = "pred" if found[1] in "pq" else "rel"
        declared.setdefault(found[0], f"{kind} {found[0]}" + f"({', '.join(sorts)})" * bool(sorts))
    sorts = {
        "A": "sort A",
        "B": "sort B",
        "C": "sort C = {u, v, w}",
        "D": "sort D = 0..2",
        "F": "sort F = 0..6",
    }
    used = " ".join(declared.values())
    declared = {name: line for name, line in sorts.items() if re.search(rf"\b{name}\b", used)} | declared
    weights = random.choice((("",), ("", " [weight = 2]", " [weight = 0]", " [weight = heavy]")))
    axioms = [
        f"axiom a{at}{random.choice(weights) * bool(at)}: {formula}" for at, formula in enumerate(formulas)
    ]
    return "\n".join(["param heavy = 1.5", *declared.values(), *axioms, ""])


def repeated(text, random):
    lines = text.splitlines()
    statements = [line for line in lines if not line.startswith("axiom")]
    formulas = _clauses(random) if random.randrange(2) else []
    for formula in [line.split(": ", 1)[1] for line in lines if line.startswith("axiom")]:
        variants = [formula]
        for variant in [_variant(formula, random) for _ in range(3)]:
            try:
                nesy.parse(_text(statements, [variant], random))
            except nesy.NesyError:  # a sign in a term, or a member of the wrong sort
                continue
            variants.append(variant)
        together = [random.choice((" and ", " or ")).join(f"({variant})" for variant in variants)]
        formulas += together if random.randrange(4) == 0 else variants
    random.shuffle(formulas)
    return _text(statements, formulas, random)
