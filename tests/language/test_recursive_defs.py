import copy
import pickle
from random import Random

import pytest

from nesy.knowledge import parse
from nesy.logic.groups import groups, walk_with_bodies
from nesy.logic.printing import show
from nesy.logic.tree import Atom, walk
from tests.language.texts import assert_one_error

HEAD = """sort A  sort B  sort Steps = 0..9  sort Pet = {cat, bat}
pred edge(A, A)  rel link(A, A)  rel tame(Pet)  func cost(A): Real
def path(x: A, y: A) = edge(x, y) or exists z in A: path(x, z) and edge(z, y)
def linked(x: A, y: A) = link(x, y) or exists z in A: linked(x, z) and link(z, y)
"""


def definitions(text=""):
    return parse(HEAD + text).declarations.definitions


def members(group):
    return [symbol.name for symbol in group.bodies]


def test_a_use_is_an_atom_of_a_symbol_that_nobody_grounds():
    declarations = parse(HEAD + "axiom a: forall z in A: path(z, 0)").declarations
    path, use = declarations.definitions["path"], declarations.axioms["a"].formula.body
    assert path.body is Atom(use.symbol, path.parameters)
    parameters, body = use.symbol.recursion.bodies[use.symbol]
    assert parameters == path.parameters
    assert show(body) == "edge(x, y) or (exists z in A: path(x, z) and edge(z, y))"
    assert use.symbol in {node.symbol for node in walk(body) if isinstance(node, Atom)}
    assert "path" not in declarations.symbols


@pytest.mark.parametrize(
    ("base", "kind"),
    [
        ("link(x, x)", "rel"),
        ("edge(x, x) > 0.5", "rel"),
        ("not linked(x, x)", "rel"),
        ("edge(x, x)", "pred"),
        ("not path(x, x)", "pred"),
        ("soft(cost(x) > 0, 1)", "pred"),
        ("count(y in A: edge(x, y)) > 1", "pred"),
    ],
)
def test_one_fuzzy_member_makes_the_whole_group_fuzzy(base, kind):
    found = definitions(f"def odd(x: A) = x > 0 and even(x - 1)  def even(x: A) = {base} or odd(x - 1)")
    group = found["odd"].body.symbol.recursion
    assert members(group) == ["odd", "even"]
    assert {(symbol.kind, body.crisp) for symbol, (_, body) in group.bodies.items()} == {
        (kind, kind == "rel")
    }


@pytest.mark.parametrize(
    "text",
    [
        "def d = d",
        "def d = not not d",
        "def d = not (d -> false)",
        "def d = (d -> false) -> link(0, 0)",
        "def d = not exists x in A where link(x, x): not d",
        "def d = d or (path(0, 0) <-> not linked(0, 0))",
        "def d = d or forall x in A where linked(x, x): count(y in A: path(x, y)) > if(linked(0, 0), 1, 2)",
        "def d = cat  def cat = tame(cat) or d",
    ],
)
def test_sound_recursion(text):
    assert definitions(text)["d"].body.symbol.recursion


@pytest.mark.parametrize(
    "text",
    [
        "def d = forall d in A: d > 0",
        "def d = e(0)  def e(d: A) = d > 0",
        "def d = cat  def cat = tame(cat)",
        "def d = cat(0)  def cat(x: A) = tame(cat) and cat == bat",
    ],
)
def test_a_variable_or_a_member_with_the_name_of_a_def_is_no_use_of_it(text):
    assert groups(definitions(text)["d"].body) == []


@pytest.mark.parametrize("seed", range(20))
def test_groups_are_the_defs_that_reach_each_other_and_come_after_those_that_they_use(seed):
    random, names = Random(seed), [f"d{index}" for index in range(8)]
    uses = {name: random.sample(names, random.randint(0, 2)) for name in names}
    reach = {name: set(used) for name, used in uses.items()}
    for _ in names:
        reach = {name: reached.union(*map(reach.get, reached)) for name, reached in reach.items()}
    found = definitions(" ".join(f"def {name} = {' or '.join(['false', *uses[name]])}" for name in names))
    order = [members(group) for group in groups(*(found[name].body for name in names))]
    cycles = {tuple(b for b in names if a in reach[b] and b in reach[a]) for a in names}
    assert sorted(map(tuple, order)) == sorted(cycles - {()})
    assert not any(later[0] in reach[group[0]] for at, group in enumerate(order) for later in order[at + 1 :])


def test_only_one_walk_enters_the_bodies():
    root = definitions("def d = d or linked(0, 0)")["d"].body
    names = [{n.symbol.name for n in each(root) if isinstance(n, Atom)} for each in (walk, walk_with_bodies)]
    assert names == [{"d"}, {"d", "linked", "link"}]


def test_the_diagonals_of_a_group_reach_its_users():
    found = definitions("def d = e  def e = exists diag(x in A, y in B): d  def user = not d")
    ((first, second),) = found["d"].body.symbol.recursion.diagonals
    assert found["user"].diagonals == found["d"].diagonals == ((first, second),)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copy_has_one_symbol_for_each_def(clone):
    atom = clone(definitions()["path"].body)
    parameters, body = atom.symbol.recursion.bodies[atom.symbol]
    assert atom is Atom(atom.symbol, parameters) and not atom.crisp
    assert body.operands[1].body.operands[0].symbol is atom.symbol


# Faulty defs, words of their error, and the defs mended as the remedy says.
D = "def d(x: A) ="
ERRORS = [
    (f"{D} not §d(x)", "under a negation: d -> d|outside", f"{D} link(x, x) or d(x)  def e = not d(0)"),
    ("def d = e  def e = f  def f = not §d", "f -> d -> e -> f", "def d = e  def e = d  def f = not d"),
    (f"{D} §d(x) -> link(x, x)", "left of `->`|d -> d", f"{D} link(x, x) -> d(x)"),
    (f"{D} not (link(x, x) -> §d(x))", "under a negation", f"{D} link(x, x) -> d(x)  def e = not d(0)"),
    (f"{D} not not (§d(x) <-> true)", "in `<->`", f"{D} d(x)  def e = d(0) <-> true"),
    (
        f"{D} exists y in A where §d(y): true",
        "in a guard|behind the colon",
        f"{D} exists y in A: d(y) and true",
    ),
    (f"{D} not forall y in A where not §d(y): true", "in a guard", f"{D} exists y in A: d(y)"),
    (f"{D} count(y in A: §d(y)) > 0", "in a total|`exists`", f"{D} exists y in A: d(y)"),
    (f"{D} if(§d(x), 1, 0) > x", "in an `if`|`and` and `or`", f"{D} d(x) and 1 > x or 0 > x"),
    (f"{D} §d(x) > 0.5", "as a term|Only a formula", f"{D} d(x)"),
    (
        f"{D} if(x == 0, 0, §d(x - 1) + 1)",
        "as a term: d -> d|Make the value a parameter",
        "def d(x: A, n: Steps) = x == 0 and n == 0 or x > 0 and n > 0 and d(x - 1, n - 1)",
    ),
    (f"{D} forall t = §d(x): t", "as a term", f"{D} d(x)"),
    ("def d = d or bat > 0  def bat = count(x in A: §d)", "as a term: d -> bat -> d", "def d = d or true"),
    (
        f"{D} e(x, 1)  def e(x: A, n: §Int) = d(x)",
        "cannot take an Int: e -> d -> e|range",
        f"{D} e(x, 1)  def e(x: A, n: Steps) = d(x)",
    ),
    (f"{D} exists[§sample = 2] y in A: edge(x, y) and d(y)", "recursive|Remove", f"{D} exists y in A: d(y)"),
    (f"{D} edge(x, x) or exists[§sample = 2] y in A: d(y)", "recursive|Remove", f"{D} exists y in A: d(y)"),
    (f"def e = exists[§sample = 2] y in A: edge(y, y)  {D} e or d(x)", "recursive def uses", f"{D} d(x)"),
    (
        f"{D} §path(x, x) > 0.5",
        "`path` is a recursive def, and no number|count(",
        f"{D} count(y in A: path(x, y)) > 0",
    ),
    (f"{D} sum(y in A: §path(x, y))", "no number", f"{D} count(y in A: path(x, y)) > 0"),
    (f"{D} forall t = §path(x, x): t", "names a term|`def`", f"{D} path(x, x)"),
    (
        f"{D} forall y in A where §path(x, y): true",
        "must be crisp|`path` rests on a fuzzy pred|> 0.5",
        f"{D} edge(x, x) > 0.5 or d(x)  def e = forall y in A where d(y): true",
    ),
    (f"{D} §d(x, x)", "takes 1 argument", f"{D} d(x)"),
    (f"{D} d(x) or §lnk(x, x)  def e = d(0)", "Did you mean `link`?", f"{D} d(x) or link(x, x)"),
]


@pytest.mark.parametrize(("marked", "words", "mended"), ERRORS)
def test_a_fault_gives_one_error_whose_remedy_mends_it(marked, words, mended):
    assert_one_error(HEAD, marked, words)
    assert "d" in definitions(mended)
