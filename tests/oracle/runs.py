"""The shape of a formula once negation is pushed inward. An operand comes with its sign."""

from nesy.logic import tree as t

CONNECTIVES = (t.And, t.Or, t.Implies)


def junction(node, positive):
    """Whether a connective is an `or`, and its operands."""
    match node:
        case t.Implies(a, b):
            return positive, [(a, not positive), (b, positive)]
        case t.Iff(a, b):
            return not positive, [(t.Implies(a, b), positive), (t.Implies(b, a), positive)]
    return isinstance(node, t.Or) == positive, [(operand, positive) for operand in node.operands]


def run(node, positive, of_or):
    """The operands of the run of `or`, or else of `and`, that starts here."""
    if isinstance(node, t.Not):
        return run(node.operand, not positive, of_or)
    if isinstance(node, CONNECTIVES) or (isinstance(node, t.Iff) and not node.crisp):
        is_or, operands = junction(node, positive)
        if is_or == of_or:
            return [found for operand in operands for found in run(*operand, of_or)]
    return [(node, positive)]


def signed_kind(quantifier, positive):
    return "forall" if (quantifier.kind == "forall") == positive else "exists"
