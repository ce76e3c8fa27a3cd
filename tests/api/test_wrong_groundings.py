import numpy as np
import pytest
import torch
from torch import nn

import nesy

KB = """
sort Image
sort Class = {cat, dog, "sea lion"}
param th = 0.5
param step = 1
func label(Image): Class
func size_of(Image): Real
rel known(Image)
pred kind(Image, Class)
axiom fit [weight = th]: forall x in Image where known(x) and size_of(x) > 0: kind(x, label(x))
"""


def groundings(**changes):
    given = {
        "label": torch.tensor([0, 2]),
        "size_of": torch.ones(2),
        "known": torch.tensor([True, True]),
        "kind": torch.full((2, 3), 0.5),
    }
    return {name: value for name, value in (given | changes).items() if value is not None}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"kind": None}, ["`kind` has no grounding", "pred kind(Image, Class)", "<text>:9:"]),
        ({"lable": torch.tensor([0, 1])}, ["`lable`", "Did you mean `label`?"]),
        ({"kind": torch.rand(2)}, ["`kind`", "[Image, Class]", "[2]"]),
        ({"kind": torch.rand(2, 4)}, ["`kind`", "4 along Class", "3 members"]),
        ({"kind": torch.rand(5, 3)}, ["`kind`", "5 along Image", "`label`"]),
        ({"kind": torch.ones(2, 3, dtype=torch.int64)}, ["`kind` needs floats"]),
        ({"label": torch.tensor([0.0, 1.0])}, ["`label` needs integers"]),
        ({"label": torch.tensor([0, -100])}, ["`label` is -100", "x = 1", "axiom `fit`", "0 to 2"]),
        ({"label": nesy.softmax(torch.rand(2))}, ["`label` is a func", "nesy.softmax"]),
        ({"kind": torch.rand(2, 3).to_sparse()}, ["`kind` needs a dense tensor"]),
        ({"label": np.array([0, 2**63], dtype=np.uint64)}, ["`label`", "overflow"]),
        ({"label": "cat"}, ["`label` needs a tensor", "str"]),
        ({"known": torch.tensor([1, 0])}, ["`known` needs a bool tensor"]),
        ({"known": nesy.tuples(torch.tensor([[0], [7]]))}, ["`known`", "(7,)", "row 1"]),
        ({"known": nesy.tuples(torch.tensor([[0, 1]]))}, ["`known`", "[n, 1]"]),
        ({"kind": torch.full((2, 3), 1.5)}, ["`kind` is 1.5", "(0, cat)", "nesy.sigmoid"]),
        ({"kind": torch.tensor([[0.5] * 3, [0.5, 0.5, torch.nan]])}, ["`kind` is NaN", '(1, "sea lion")']),
        ({"kind": nesy.log_truth(torch.ones(2, 3))}, ["`kind` is 1", "at most 0"]),
        ({"kind": nesy.softmax(torch.tensor([[0, torch.nan, 0], [0, 0, 0]]))}, ["`kind` has no softmax"]),
        ({"kind": nn.Linear(4, 3), "Image": torch.rand(2, 4)}, ["`kind`", "(Image, Class)", "nesy.softmax"]),
        ({"kind": nesy.softmax(nn.Linear(4, 5)), "Image": torch.rand(2, 4)}, ["5 along Class"]),
        ({"kind": lambda x, c: torch.rand(7)}, ["`kind`", "must return [2]", "[7]"]),
        ({"kind": lambda x, c: 0.5}, ["`kind`", "not a tensor"]),
        ({"th": "high"}, ["`th` needs a number"]),
        ({"th": -1}, ["`th`", "weight of axiom `fit`"]),
        ({"th": torch.tensor(0.5, requires_grad=True)}, ["`th` has no gradient", "func th: Real"]),
        ({"Image": 3}, ["`Image`", "`label`"]),
        ({"Image": 2.5}, ["`Image` needs a size"]),
    ],
)
def test_the_error_names_the_symbol_and_the_cause(changes, words):
    with pytest.raises(nesy.GroundingError) as raised:
        nesy.parse(KB).compile()(**groundings(**changes))
    for word in words:
        assert word in str(raised.value)


@pytest.mark.parametrize(
    ("axiom", "words"),
    [
        ("forall x in A: p(x + 1)", ["`x + 1` is 3", "x = 2", "0 to 2"]),
        ("forall x in A where 1 / (x - 1) > 0: p(x)", ["divides by zero", "x = 1"]),
        ("forall x in A, b in B where f(b) > x: p(x)", ["`f` has no entry", "(v)"]),
        ("forall diag(x in A, b in B): p(x)", ["`B` has 2 members", "`diag`"]),
        ("forall c in C: p(0)", ["`C` has no size"]),
    ],
)
def test_a_term_that_fails_names_its_tuple(axiom, words):
    kb = nesy.parse(f"sort A sort B = {{u, v}} sort C pred p(A) func f(B): Int = {{u: 1}} axiom a: {axiom}")
    with pytest.raises(nesy.GroundingError) as raised:
        kb.compile()(p=torch.rand(3))
    for word in words:
        assert word in str(raised.value)


def test_a_check_that_passed_is_made_again_for_other_sizes_and_params():
    theory = nesy.parse("sort A param k = 2 pred p(A) axiom a: p(k)").compile()
    theory(p=torch.rand(3))
    for wrong in ({"p": torch.rand(2)}, {"p": torch.rand(3), "k": 3}, {"p": torch.rand(3), "k": 1.5}):
        with pytest.raises(nesy.GroundingError):
            theory(**wrong)


def test_a_callable_keeps_its_own_error_and_is_named_beside_it():
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied") as raised:
        nesy.parse(KB).compile()(**groundings(kind=nesy.softmax(nn.Linear(9, 3)), Image=torch.rand(2, 4)))
    assert "grounding of `kind`" in raised.value.__notes__[0]


def test_without_validation_a_wrong_cell_shows_as_nan_in_its_axiom():
    result = nesy.parse(KB).compile(validate=False)(**groundings(label=torch.tensor([0, 9])))
    assert result.loss.isnan() and result.truth["fit"].isnan()


@pytest.mark.parametrize(
    "options",
    [
        {"only": ["fitt"]},
        {"without": ["fitt"]},
        {"semantics": "produkt"},
        {"memory": 0},
        {"memory": torch.inf},
    ],
)
def test_wrong_options_of_compile_are_named(options):
    with pytest.raises(ValueError, match=r"Did you mean|`memory`"):
        nesy.parse(KB).compile(**options)


def test_a_param_that_is_no_valid_setting_is_named_with_its_axiom():
    theory = nesy.parse("sort A param k = 2 pred p(A) axiom fit: forall[p = k] x in A: p(x)").compile()
    with pytest.raises(nesy.GroundingError, match=r"`k`.*axiom `fit`.*at least 1"):
        theory(p=torch.rand(3), k=0.5)


NUMBERS = "sort A param k = 1 pred p(A) func n(A): Int func r(A): Real func v(A): Vector"
EXTREME = {"n": [2**32, 1], "r": [torch.nan, 1], "v": [[1, torch.nan], [1, 1]], "p": [0.25, 0.75]}


def behind(guard, **changes):
    kb = nesy.parse(f"{NUMBERS} axiom a: forall x in A where {guard}: p(x)")
    return kb.compile()(**EXTREME | changes)


@pytest.mark.parametrize(
    ("guard", "changes", "message"),
    [
        ("r(x) > 0", {}, r"`r` is NaN at \(0\)"),
        ("cos(v(x), v(1)) > 0", {}, r"`v` holds NaN at \(0\)"),
        ("r(x) - r(x) == 0", {"r": [torch.inf, 1]}, r"`r\(x\) - r\(x\)` meets an infinity"),
        ("n(x) * n(x) > 0", {}, r"`n\(x\) \* n\(x\)` overflows"),
        ("n(x) * n(x) % 7 >= 0", {}, "overflows"),
        ("n(x) + 1 + 0.5 > 0", {"n": [2**63 - 1, 1]}, "overflows"),
        ("abs(n(x)) > 0", {"n": [-(2**63), 1]}, "overflows"),
        ("(1 - x) * k * k >= 0", {"k": 2**40}, "overflows"),
    ],
)
def test_a_number_that_is_nan_or_overflows_is_an_error_unless_a_guard_excludes_it(guard, changes, message):
    with pytest.raises(nesy.GroundingError, match=f"{message}.* axiom `a`, at x = 0"):
        behind(guard, **changes)
    assert behind(f"{guard} and x > 0", **changes).sat.item() == pytest.approx(0.75)


def test_params_alone_can_overflow():
    with pytest.raises(nesy.GroundingError, match=r"`k \* k` overflows"):
        behind("x < k * k", k=2**40)


def test_a_sum_that_may_overflow_at_too_many_tuples_to_check_is_refused():
    digits = [f"d{at}" for at in range(19)]
    number = " + ".join(f"{10**at} * {digit}" for at, digit in enumerate(digits))
    axiom = f"exists {', '.join(digits)} in Digit where {number} == 5: p(d0)"
    with pytest.raises(nesy.GroundingError, match=r"axiom `a` .* may overflow"):
        nesy.parse(f"sort Digit = 0..9 pred p(Digit) axiom a: {axiom}").compile()(p=torch.rand(10))


@pytest.mark.parametrize(
    ("guard", "changes"),
    [
        ("n(x) + 1 == 9223372036854775807", {"n": [2**63 - 3, 2**63 - 2]}),
        ("n(x) == k", {"n": [2**62 + 1, 2**62], "k": 2**62}),
        ("n(x) > k", {"n": [1_700_000_000, 1_700_000_001], "k": 1_700_000_000.5}),
        ("r(x) > 1700000000", {"r": [1_700_000_000, 1_700_000_001]}),
        ("n(x) > 0", {"n": np.array([1, 0])[::-1]}),
        ("r(x) + 1 > 0", {"r": [-torch.inf, torch.inf]}),
    ],
)
def test_numbers_that_fit_are_read_exactly(guard, changes):
    assert behind(guard, **changes).sat.item() == pytest.approx(0.75)


@pytest.mark.parametrize("width", [1, 4])
@pytest.mark.parametrize("term", ["cos(v(x), origin)", "dist(2 * (v(x) - origin), v(x))"])
def test_vectors_that_meet_must_have_one_width(term, width):
    kb = nesy.parse(f"{NUMBERS} func origin: Vector axiom a: forall x in A where {term} > 0: p(x)")
    with pytest.raises(nesy.GroundingError, match=f"`v` has vectors of width 3.*`origin`, of width {width}"):
        kb.compile()(v=torch.rand(2, 3), origin=torch.rand(width), p=torch.rand(2))


@pytest.mark.parametrize(
    "formula",
    [
        "forall x in A: known(x) and s(x) > 1 -> p(x)",
        "forall x in A where known(x) -> s(x) > 1: p(x)",
        "forall x, y in A where (known(x) and known(y) and s(x) < s(y)) or x == y: p(x) or p(y)",
        "forall x in A where known(x) and (exists y in A: known(y) and s(y) > s(x)): p(x)",
    ],
)
def test_a_missing_number_is_harmless_where_another_operand_decides(formula):
    theory = nesy.parse(f"sort A rel known(A) func s(A): Real pred p(A) axiom a: {formula}").compile()
    data = {"known": [False, True, True], "p": [0.2, 0.4, 0.9]}
    assert theory(s=[torch.nan, 3, 2], **data).loss == theory(s=[9.0, 3, 2], **data).loss
    with pytest.raises(nesy.GroundingError, match=r"`s` is NaN at \(2\)"):
        theory(s=[torch.nan, 3, torch.nan], **data)
