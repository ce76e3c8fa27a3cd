"""The values of gates in an algebra, with the least fixed points that recursive defs ask for."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import networkx as nx

from nesy.circuits.ground import Ground
from nesy.circuits.logic import Algebra

Form = dict[int | None, Any]  # a disjunction of coefficient ∧ derived gate; None has the constant


def values_of(ground: Ground, roots: Sequence[int], algebra: Algebra) -> list[Any]:
    values: dict[int, Any] = {}
    cone = ground.cone(roots)
    if not ground.bodies:
        for gate in cone:
            values[gate] = _value(ground, gate, values, algebra)
        return [values[root] for root in roots]
    graph, outputs = nx.DiGraph({gate: ground.below(gate) for gate in cone}), set(roots)
    parts = nx.condensation(graph)
    for part in reversed(list(nx.topological_sort(parts))):
        members = parts.nodes[part]["members"]
        gates = sorted(members)
        if len(gates) == 1 and gates[0] not in ground.below(gates[0]):
            values[gates[0]] = _value(ground, gates[0], values, algebra)
        elif (forms := _linear_forms(ground, gates, values, algebra)) is None:
            _iterate(ground, gates, values, algebra)
        else:
            asked = [g for g in gates if g in outputs or not members.issuperset(graph.predecessors(g))]
            unknowns = [gate for gate in gates if ground.gates[gate].kind == "derived"]
            equations = {gate: dict(forms[ground.below(gate)[0]]) for gate in unknowns}
            solved = _eliminate(equations, [dict(forms[gate]) for gate in asked], algebra)
            values.update(zip(asked, solved, strict=True))
    return [values[root] for root in roots]


def _value(ground: Ground, gate: int, values: dict[int, Any], algebra: Algebra) -> Any:
    operands = [values[operand] for operand in ground.below(gate)]
    found = ground.gates[gate]
    return operands[0] if found.kind == "derived" else algebra.value(found, operands)


def _iterate(ground: Ground, gates: Sequence[int], values: dict[int, Any], algebra: Algebra) -> None:
    values.update(dict.fromkeys(gates, algebra.false))
    changed = True
    while changed:
        changed = False
        for gate in gates:
            before, values[gate] = values[gate], _value(ground, gate, values, algebra)
            changed |= before != values[gate]


def _linear_forms(
    ground: Ground, gates: Sequence[int], values: dict[int, Any], algebra: Algebra
) -> dict[int, Form] | None:
    """Each gate of a cycle in terms of its derived gates; None if an `and` joins two of its gates."""
    forms: dict[int, Form] = {}
    for gate in gates:
        kind, operands, _ = ground.gates[gate]
        inside = [forms[operand] for operand in operands if operand in forms]
        outside = algebra.run(kind, [values[operand] for operand in operands if operand not in forms])
        if kind == "derived":
            forms[gate] = {gate: algebra.true}
        elif kind == "or":
            forms[gate] = {None: outside}
            for form in inside:
                _add(forms[gate], algebra.true, form, algebra)
        elif len(inside) == 1:
            _add(forms.setdefault(gate, {}), outside, inside[0], algebra)
        else:
            return None
    return forms


def _add(form: Form, scale: Any, other: Form, algebra: Algebra) -> None:
    for unknown, coefficient in other.items():
        algebra.check()
        form[unknown] = form.get(unknown, algebra.false) | scale & coefficient


def _eliminate(equations: dict[int, Form], asked: list[Form], algebra: Algebra) -> list[Any]:
    """Gauss's method, in which x = a ∧ x ∨ b has the least solution b.

    It sweeps from the diagram's last variables to its first, so each step adds to the top of what the
    earlier ones made. On a 6×6 grid that is hundreds of times as fast as iterating."""
    ranks: dict[int | None, list[int]] = defaultdict(list)
    users: dict[int | None, dict[int, Form]] = defaultdict(dict)
    for owner, form in (*equations.items(), *((None, form) for form in asked)):
        for unknown, coefficient in form.items():
            users[unknown][id(form)] = form
            ranks[unknown].append(algebra.rank(coefficient))
            ranks[owner].append(algebra.rank(coefficient))
    done: set[int] = set()
    for unknown in sorted(equations, key=lambda unknown: sorted(ranks[unknown], reverse=True)):
        solution = equations.pop(unknown)
        solution.pop(unknown, None)
        done.add(id(solution))
        for key, form in users.pop(unknown, {}).items():
            if key not in done:
                _add(form, form.pop(unknown), solution, algebra)
                for other in solution:
                    users[other][key] = form
    return [form.get(None, algebra.false) for form in asked]
