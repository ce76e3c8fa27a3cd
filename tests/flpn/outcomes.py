"""For tests that change a run's input, and compare what it learned."""


def learned(run):
    """All that training and the folds decided."""
    return [(run.path / name).read_bytes() for name in ("weights.safetensors", "model.json")]


def swap_contents(first, second):
    contents = first.read_bytes(), second.read_bytes()
    second.write_bytes(contents[0]), first.write_bytes(contents[1])
