"""A ground formula's value in any Boolean algebra: sets of assignments, or decision diagrams."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from nesy.circuits.ground import Gate


@dataclass(frozen=True)
class Algebra:
    """Its values have `&`, `|`, `^` and `==`."""

    false: Any
    true: Any
    shows: Callable[[int, int], Any]
    choice: Callable[[Any, Any, Any], Any]  # if, then, else
    # Operands are taken in ascending order of this, which costs a diagram least.
    rank: Callable[[Any], int] = lambda _: 0
    check: Callable[[], None] = lambda: None

    def value(self, gate: Gate, operands: Sequence[Any]) -> Any:
        match gate.kind:
            case "constant":
                return self.true if gate.data else self.false
            case "is":
                return self.shows(*gate.data)
            case "not":
                return operands[0] ^ self.true
            case "count":
                return self._count(sorted(operands[: gate.data], key=self.rank), list(operands[gate.data :]))
        return self.run(gate.kind, operands)

    def run(self, kind: str, operands: Sequence[Any]) -> Any:
        found = self.true if kind == "and" else self.false
        for operand in sorted(operands, key=self.rank):
            self.check()
            found = operand & found if kind == "and" else operand | found
        return found

    def _count(self, operands: Sequence[Any], verdicts: list[Any]) -> Any:
        """`verdicts[n]` is the answer if n of the operands not yet taken hold."""
        while len(verdicts) > 1 and verdicts[-1] == verdicts[-2]:  # the last stands for all larger counts
            verdicts.pop()
        for taken, operand in enumerate(operands):
            self.check()
            pairs = zip(verdicts[: len(operands) - taken], [*verdicts[1:], verdicts[-1]], strict=False)
            verdicts = [same if same == more else self.choice(operand, more, same) for same, more in pairs]
        return verdicts[0]
