import pytest

from nesy.fixpoints.search import Search


@pytest.fixture
def searches(monkeypatch):
    """Every search for a fixed point that runs."""
    found, run = [], Search.run
    monkeypatch.setattr(Search, "run", lambda self: (found.append(self), run(self)))
    return found
