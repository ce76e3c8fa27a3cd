"""Imports point one way."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
FILES = {
    ".".join(path.relative_to(base).with_suffix("").parts).removesuffix(".__init__"): path
    for base, package in ((ROOT, "nesy"), (ROOT / "models", "flpn"))
    for path in (base / package).rglob("*.py")
}


def imported(path):
    """Also by functions, and for annotations alone."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in FILES else node.module for name in names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


IMPORTS = {module: set(imported(path)).intersection(FILES) for module, path in FILES.items()}


def test_no_module_is_in_a_cycle():
    assert len(list(TopologicalSorter(IMPORTS).static_order())) == len(FILES)


def test_no_package_of_nesy_is_in_a_cycle():
    packages = {}
    for module, others in IMPORTS.items():
        own = module.split(".")[:2]
        packages.setdefault(tuple(own), set()).update(tuple(o.split(".")[:2]) for o in others)
    order = TopologicalSorter({name: used - {name} for name, used in packages.items()}).static_order()
    assert ("nesy", "planner") in list(order)
