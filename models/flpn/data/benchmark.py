"""The benchmark layout of Xian et al.: `att_splits.mat` and `res101.mat`."""

from pathlib import Path, PureWindowsPath

import numpy as np

from flpn.data.dataset import Dataset
from flpn.data.folders import extras
from flpn.data.images import find_images
from flpn.data.tables import read_list


def read_benchmark(root: Path, splits_file: Path, features: bool | None) -> Dataset:
    from scipy.io import loadmat

    splits, res = loadmat(splits_file), loadmat(root / "res101.mat")
    labels = res["labels"].ravel().astype(np.int64) - 1
    train, test_seen, test_unseen = (
        splits[key].ravel().astype(np.int64) - 1
        for key in ("trainval_loc", "test_seen_loc", "test_unseen_loc")
    )
    attributes = splits["att"].T.astype(np.float32, order="C")
    by_name = {image.name: image for image in find_images(root)}
    unlabelled, kb = extras(root)
    return Dataset(
        root=root,
        class_names=tuple(name for name, _ in read_list(root / "allclasses.txt")),
        attribute_names=tuple(f"a{n + 1}" for n in range(attributes.shape[1])),
        attributes=attributes,
        seen=np.isin(np.arange(len(attributes)), labels[train]),
        labels=labels,
        train=train,
        test_seen=test_seen,
        test_unseen=test_unseen,
        images=tuple(by_name[PureWindowsPath(cell.item()).name] for cell in res["image_files"].ravel()),
        unlabelled=unlabelled,
        kb=kb,
    )
