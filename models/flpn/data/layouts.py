"""Tell which layout a folder has, and read it."""

from pathlib import Path

from flpn.data.benchmark import read_benchmark
from flpn.data.dataset import Dataset
from flpn.data.folders import child, reading_data
from flpn.data.matfile import ORIGIN
from flpn.data.names import listing
from flpn.data.own import read_own
from flpn.errors import FlpnError


@reading_data()
def read_dataset(
    path: str | Path, *, splits: str = "att_splits.mat", features: bool | None = None, seed: int = 0
) -> Dataset:
    """Read a folder in the own-data or the benchmark layout. No image is opened.

    `splits` names a benchmark's split file. `features` chooses between a benchmark's images (False) and the
    features in its `res101.mat` (True); by default the images are used if they are there. `seed` draws the
    seen classes' test images of own data that has no `test_seen.txt`.
    """
    root = Path(path)
    if not root.is_dir():
        raise FlpnError(f"{root}: there is no such folder.")
    if table := child(root, "attributes.csv"):
        if features:
            raise FlpnError(f"{root}: only a benchmark has ready-made features, in its res101.mat.")
        return read_own(root, table, seed)
    if splits_file := child(root, splits):
        return read_benchmark(root, splits_file, features)
    raise FlpnError(
        f"{root}: this folder has neither attributes.csv (your own data) nor {splits} (a benchmark)."
        + _hint(root, splits)
    )


def _hint(root: Path, splits: str) -> str:
    if child(root, "att_splits.mat"):
        return f" Copy {splits} here, or use --splits att_splits.mat."
    if child(root, "res101.mat"):
        return f" {ORIGIN}"
    if below := sorted([*root.glob("*/att_splits.mat"), *root.glob("*/*/att_splits.mat")]):
        return f" Name a folder that has it: {listing(str(file.parent) for file in below)}."
    if near := next((file for file in root.iterdir() if file.stem.casefold().startswith("attribute")), None):
        return f" If `{near.name}` is the table, save it as CSV, under the name attributes.csv."
    if (root.resolve().parent / "attributes.csv").is_file():
        return " The folder above has attributes.csv: name that one."
    return f" {ORIGIN}"
