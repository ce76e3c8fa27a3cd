"""What tracing needs of a theory."""

from collections.abc import Mapping
from typing import Any, Protocol

from nesy.result import Result
from nesy.runtime.bound import Bound
from nesy.runtime.call import Call, Options
from nesy.runtime.compiled import Compiled
from nesy.semantics import Semantics


class Caller(Protocol):
    axioms: tuple[str, ...]
    groundings: Bound
    training: bool
    _key: str
    _options: Options
    _semantics: Semantics

    def _sampled(self) -> Compiled: ...

    def _evaluate(self, groundings: Mapping[str, Any]) -> Result: ...

    def _result(self, call: Call) -> Result: ...
