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
    "options", [{"only": ["fitt"]}, {"without": ["fitt"]}, {"semantics": "produkt"}, {"memory": 0}]
)
def test_wrong_options_of_compile_are_named(options):
    with pytest.raises(ValueError, match=r"Did you mean|`memory`"):
        nesy.parse(KB).compile(**options)


def test_a_param_that_is_no_valid_setting_is_named_with_its_axiom():
    theory = nesy.parse("sort A param k = 2 pred p(A) axiom fit: forall[p = k] x in A: p(x)").compile()
    with pytest.raises(nesy.GroundingError, match=r"`k`.*axiom `fit`.*at least 1"):
        theory(p=torch.rand(3), k=0.5)
