import json

import pytest
import torch
from torch import nn

import nesy

KB = nesy.parse("""
sort Person = {ann, bo, "<b>[red]cy"}
rel friends(Person, Person) = {(ann, bo), (bo, "<b>[red]cy")}
rel nobody(Person) = {}
pred smokes(Person)
axiom spreads: forall x, y in Person where friends(x, y): smokes(x) -> smokes(y)
axiom unused: forall x in Person where nobody(x): smokes(x)
""")
SMOKES = [0.8, 0.9, 0.1]


def test_a_report_counts_tuples_and_names_the_worst():
    found = KB.compile()(smokes=SMOKES).report().axioms["spreads"]
    assert (found.admitted, found.classically_true) == (2, 0.5)
    assert [dict(worst.members) for worst in found.worst] == [
        {"x": "bo", "y": "<b>[red]cy"},
        {"x": "ann", "y": "bo"},
    ]
    assert [worst.truth for worst in found.worst] == pytest.approx([0.19, 0.92])


def test_a_negative_number_of_worst_tuples_is_refused():
    with pytest.raises(ValueError, match="`worst`"):
        KB.compile()(smokes=SMOKES).report(worst=-1)


def test_an_axiom_that_admits_nothing_is_idle_in_every_rendering():
    report = KB.compile("log")(smokes=SMOKES).report()
    unused = json.loads(json.dumps(report.to_json()))["axioms"]["unused"]
    assert unused["idle"] and unused["classically_true"] is None
    assert next(line for line in str(report).splitlines() if "unused" in line).split()[1] == "idle"
    assert "<td>unused</td><td>idle</td>" in report._repr_html_()


def test_member_names_stay_text():
    report = KB.compile()(smokes=SMOKES).report()
    assert "<b>[red]cy" in str(report)
    assert "&lt;b&gt;[red]cy" in report._repr_html_() and "<b>" not in report._repr_html_()


def test_a_report_after_the_optimisers_step_describes_its_own_call():
    table = nn.Parameter(torch.tensor(SMOKES))
    result = KB.compile()(smokes=table)
    with torch.no_grad():
        table.fill_(1)
    assert result.report().axioms["spreads"].classically_true == 0.5


def test_a_report_refuses_data_that_was_overwritten_after_the_call():
    table = torch.tensor(SMOKES)
    result = KB.compile()(smokes=table)
    table.zero_()
    with pytest.raises(nesy.GroundingError, match="`smokes` was changed in place"):
        result.report()


def test_under_log_a_worst_tuple_behind_a_guard_has_its_own_small_truth():
    theory = nesy.parse("sort A  pred p(A)  axiom a: forall x, y in A where x < y: p(x)").compile("log")
    truths = torch.full((500,), 0.05).index_fill(0, torch.tensor(7), 0.001)
    (worst,) = theory(p=truths).report(worst=1).axioms["a"].worst
    assert worst.members["x"] == 7 and worst.truth == pytest.approx(0.001, rel=1e-4)
