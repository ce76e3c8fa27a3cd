"""Settings of a semantics that is also an `nn.Module`, which keeps parameters and modules apart."""

from typing import Any

from torch import nn

STORES = ("_parameters", "_buffers", "_modules")


class _Setting:
    """A default at class level, which would otherwise hide the module's own value."""

    def __init__(self, name: str, default: Any) -> None:
        self.name, self.default = name, default

    def __get__(self, module: nn.Module | None, owner: type) -> Any:
        for store in STORES if module is not None else ():
            if self.name in module.__dict__.get(store, ()):
                return module.__dict__[store][self.name]
        return self.default


def allow_learned(cls: type[nn.Module], settings: tuple[str, ...]) -> None:
    """Lets those settings be parameters or modules."""
    for name in settings:
        if isinstance(default := getattr(cls, name), str | int | float):
            setattr(cls, name, _Setting(name, default))
    inherited = cls.__setattr__

    def set_attribute(module: nn.Module, name: str, value: Any) -> None:
        if name in settings and isinstance(value, nn.Parameter):
            module._parameters.setdefault(name, None)  # or PyTorch finds the name taken
        inherited(module, name, value)

    cls.__setattr__ = set_attribute  # type: ignore[method-assign, assignment]


def start_module(semantics: object) -> None:
    """`super().__init__()` reaches only the first of two bases."""
    if isinstance(semantics, nn.Module) and "_parameters" not in vars(semantics):
        nn.Module.__init__(semantics)
