import gzip

import pytest
import typer

from experiments.examples import digits


def test_mnist_is_split_into_three_parts_that_share_no_image(tmp_path):
    pixels = b"".join(bytes([number]) * digits.SIDE**2 for number in range(100))
    (tmp_path / "t10k-images-idx3-ubyte.gz").write_bytes(gzip.compress(bytes(16) + pixels))
    (tmp_path / "t10k-labels-idx1-ubyte.gz").write_bytes(gzip.compress(bytes(8) + bytes(range(100))))
    parts = [*digits.load(tmp_path), digits.load(tmp_path, validation=True)[1]]
    assert [len(part.labels) for part in parts] == [60, 30, 10]
    assert sorted(label for part in parts for label in part.labels.tolist()) == list(range(100))
    assert all((255 * part.images[:, 0, 0]).round().long().equal(part.labels) for part in parts)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(typer.BadParameter, match="t10k-images"):
        digits.load(tmp_path)
