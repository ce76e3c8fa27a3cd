"""The cells of the groundings, from data in the JSON layout."""

import math

import numpy as np

from nesy.logic.symbols import Numeric, Sort
from tests.oracle.numbers import Dual, derived, exp, mp


class Fault(Exception):
    """An admitted tuple reads something wrong, so the call must raise."""


class World:
    """Besides what JSON can hold, `data` may have arrays, and functions of numbers."""

    def __init__(self, declarations, data):
        self.params = {name: data.get(name, value) for name, value in declarations.params.items()}
        self.sizes = {sort: len(sort.members) for sort in declarations.sorts.values() if sort.members}
        self.forms, self.tables, self.known = {}, {}, {}
        for name, symbol in declarations.symbols.items():
            if name not in data:
                continue
            given = data[name]
            ((form, table),) = given.items() if isinstance(given, dict) else [("plain", given)]
            self.forms[name] = form
            if form == "tuples":
                self.tables[name] = {tuple(row) for row in table}
            elif callable(table):
                self.tables[name] = table
            else:
                self.tables[name] = np.array(table)
                self.sizes.update(zip(symbol.arguments, np.shape(table), strict=False))
        self.sizes.update({sort: data[name] for name, sort in declarations.sorts.items() if name in data})

    def members(self, sort):
        return range(sort.low, sort.low + self.sizes[sort])

    def member(self, value, sort):
        if value not in self.members(sort):
            raise Fault(f"{value} is no {sort.name}")
        return value

    def read(self, symbol, arguments):
        if callable(self.tables.get(symbol.name)):
            return self.tables[symbol.name](*arguments)
        if (symbol, arguments) not in self.known:
            self.known[symbol, arguments] = self._checked(symbol, self._cell(symbol, arguments))
        return self.known[symbol, arguments]

    def _cell(self, symbol, arguments):
        name = symbol.name
        if name not in self.tables:
            if symbol.kind == "func" and arguments not in symbol.table:
                raise Fault(f"{name}{arguments} is a gap")
            return symbol.table.get(arguments, False)
        form, table = self.forms[name], self.tables[name]
        if form == "tuples":
            return arguments in table
        at = tuple(member - sort.low for member, sort in zip(arguments, symbol.arguments, strict=True))
        if symbol.result is Numeric.VECTOR:
            return [self._leaf(name, (*at, i)) for i in range(table.shape[-1])]
        if symbol.kind != "pred" and symbol.result is not Numeric.REAL:
            return table[at].item()
        if form == "softmax":
            row = [self._leaf(name, (*at[:-1], i)) for i in range(table.shape[-1])]
            return _softmax(row, at[-1])
        leaf = self._leaf(name, at)
        if form == "sigmoid":
            return _softmax([leaf, Dual(0)], 0)
        return exp(leaf) if form == "log_truth" else leaf

    def _leaf(self, name, at):
        value = self.tables[name][at].item()
        if math.isnan(value):
            raise Fault(f"{name}{at} is NaN")
        return Dual(value, {(name, at): 1.0}, {(name, at): 1.0})

    def _checked(self, symbol, value):
        if symbol.kind == "pred" and not 0 <= value.value <= 1:
            raise Fault(f"{symbol.name} is {float(value)}")
        return self.member(value, symbol.result) if isinstance(symbol.result, Sort) else value

    def saturates(self, rounding):
        """Whether a truth that has been read is within rounding of 0 or 1."""
        truths = (x.value for (symbol, _), x in self.known.items() if symbol.kind == "pred")
        return any(min(truth, 1 - truth) < rounding for truth in truths)

    def gradient(self, number, name, bulk=False):
        """Of `number`, by the table `name`."""
        gradient = np.zeros(self.tables[name].shape)
        for (owner, at), slope in (number.bulk if bulk else number.slopes).items():
            if owner == name:
                gradient[at] = slope
        return gradient


def _softmax(logits, chosen):
    powers = [mp.exp(logit.value) for logit in logits]
    shares = [power / mp.fsum(powers) for power in powers]
    own = shares[chosen]
    return derived(own, *((logit, own * ((i == chosen) - shares[i])) for i, logit in enumerate(logits)))
