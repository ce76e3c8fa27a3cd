import numpy as np
import pytest
from scipy.io import savemat

import nesy
from flpn.data import read_dataset
from flpn.errors import FlpnError

CLASSES = ["002.Tern", "003.Gull", "001.Auk"]  # as in CUB, not in the order of the folders
LABELS = [3, 3, 1, 1, 1, 2, 2, 2]
FILES = [f"{CLASSES[label - 1]}/{n % 3}.jpg" for n, label in enumerate(LABELS)]
FEATURES = np.arange(32.0).reshape(4, 8)
ATT = np.array([[0.6, 0.0, 1.0], [0.8, 1.0, 0.0]])


def column(values, dtype):
    return np.array(values, dtype=dtype).reshape(-1, 1)


@pytest.fixture
def benchmark(tmp_path):
    """Writes the two files as the real ones are written. None leaves a key out."""

    def write(images=FILES, folder="CUB_200_2011/images", **changes):
        splits = {
            "allclasses_names": column(CLASSES, object),
            "att": ATT,
            "original_att": 100 * ATT,
            "trainval_loc": column([4, 3, 6, 7], np.uint16),
            "test_seen_loc": column([5, 8], np.uint16),
            "test_unseen_loc": column([1, 2], np.uint16),
            "train_loc": column([3, 4, 5], np.uint16),
            "val_loc": column([6, 7, 8], np.uint16),
        }
        listed = {
            "features": FEATURES,
            "labels": column(LABELS, np.uint8),
            "image_files": column([f"/BS/work/CUB//images/{file}" for file in FILES], object),
        }
        for name, arrays in {"att_splits.mat": splits, "res101.mat": listed}.items():
            changed = {key: changes.get(key, array) for key, array in arrays.items()}
            savemat(tmp_path / name, {key: array for key, array in changed.items() if array is not None})
        for image in images:
            (tmp_path / folder / image).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / folder / image).touch()
        return tmp_path

    return write


@pytest.mark.parametrize("changes", [{}, {"train_loc": None, "val_loc": None, "original_att": None}])
def test_from_images(benchmark, changes):
    data = read_dataset(benchmark(**changes))
    assert data.class_names == tuple(CLASSES)
    assert data.seen.tolist() == [True, True, False]
    np.testing.assert_allclose(data.attributes, ATT.T)
    assert data.labels.tolist() == [2, 2, 0, 0, 0, 1, 1, 1]
    assert [data.train.tolist(), data.test_seen.tolist(), data.test_unseen.tolist()] == [
        [3, 2, 5, 6],
        [4, 7],
        [0, 1],
    ]
    assert data.images == tuple(data.root / "CUB_200_2011/images" / file for file in FILES)
    assert data.features is None


def test_from_features(benchmark):
    data = read_dataset(benchmark(images=[]))
    assert data.images is None
    assert data.features.dtype == np.float32
    np.testing.assert_array_equal(data.features, FEATURES.T)
    with pytest.raises(FlpnError, match=r"such as `001\.Auk/0\.jpg`, are not here"):
        read_dataset(data.root, features=False)
    assert read_dataset(benchmark(), features=True).images is None


def test_images_may_lie_behind_a_link(benchmark, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("download")
    root = benchmark(folder=elsewhere)
    (root / "linked").symlink_to(elsewhere)
    (elsewhere / "loop").symlink_to(root)
    assert read_dataset(root).images[0] == root / "linked" / FILES[0]


def test_class_folders_are_matched_by_name(benchmark):
    in_folder_order = column([1, 1, 2, 2, 2, 3, 3, 3], np.uint8)
    assert read_dataset(benchmark(labels=in_folder_order)).labels.tolist() == [2, 2, 0, 0, 0, 1, 1, 1]


def test_one_folder_and_no_names(benchmark):
    files = [f"image_{n}.jpg" for n in range(8)]
    recorded = column([f"/BS/Flowers//jpg/{file}" for file in files], object)
    root = benchmark(images=files, folder="photos", image_files=recorded, allclasses_names=None)
    data = read_dataset(root)
    assert [image.name for image in data.images] == files
    assert (data.class_names, data.attribute_names) == (("class1", "class2", "class3"), ("a1", "a2"))
    (root / "allclasses.txt").write_text("rose\nwater lily\nlotus")
    (root / "photos" / "predicates.txt").write_text("     1\tred\n     2\ttall\n")
    data = read_dataset(root)
    assert (data.class_names, data.attribute_names) == (("rose", "water lily", "lotus"), ("red", "tall"))


def test_another_split_file_with_other_attributes(benchmark):
    root = benchmark(att=np.eye(5, 3), original_att=None)
    (root / "att_splits.mat").rename(root / "sent_splits.mat")
    (root / "attributes.txt").write_text("1 red\n2 tall\n")
    assert read_dataset(root, splits="sent_splits.mat").attribute_names == ("a1", "a2", "a3", "a4", "a5")


def test_missing_values_are_zero_and_real_negatives_stay(benchmark):
    percentages = np.array([[60.0, -1, 100], [80, 100, 0]])
    assert read_dataset(benchmark(att=percentages / 100, original_att=percentages)).attributes.min() == 0
    signs = np.sign(percentages)
    assert read_dataset(benchmark(att=signs, original_att=signs)).attributes.min() == -1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"images": FILES[1:]}, "1 of the 8 images in res101.mat are missing: `001.Auk/0.jpg`"),
        ({"images": [f"{copy}/{file}" for copy in "ab" for file in FILES]}, "more than once"),
        ({"images": [], "features": None}, "Unpack them in this folder. res101.mat has no `features`"),
        ({"images": [], "features": FEATURES[:, 1:]}, "8 labels, but `features` has 7 columns"),
        ({"att": None}, "there is no `att`"),
        ({"att": ATT * np.nan}, "finite numbers"),
        ({"allclasses_names": column([*CLASSES, "Emu"], object)}, "4 classes are named"),
        (
            {"trainval_loc": column([0, 3], np.uint16)},
            "holds 0, but the images in res101.mat are numbered 1 to 8",
        ),
        ({"test_seen_loc": column([3], np.uint16)}, "test images are training images too"),
        ({"test_unseen_loc": column([1, 5], np.uint16)}, "`test_unseen_loc` has images of classes that"),
    ],
)
def test_faults_are_named(benchmark, changes, message):
    with pytest.raises(FlpnError, match=message):
        read_dataset(benchmark(**changes))


def test_a_broken_download(benchmark):
    file = benchmark() / "res101.mat"
    file.write_bytes(file.read_bytes()[:200])
    with pytest.raises(FlpnError, match=r"res101\.mat: .*whole"):
        read_dataset(file.parent)
    file.write_text("<html>Not found</html>")
    with pytest.raises(FlpnError, match=r"res101\.mat: cannot read this as a MATLAB file"):
        read_dataset(file.parent)
    file.unlink()
    with pytest.raises(FlpnError, match=r"res101\.mat is missing"):
        read_dataset(file.parent)


@pytest.mark.parametrize(
    ("name", "classes", "macroclasses", "th_sim"),
    [("awa2", 50, 9, 0.5), ("cub", 200, 27, 0.7), ("sun", 717, 0, 0.7), ("flo", 102, 0, 0.7)],
)
def test_bundled_knowledge_bases(name, classes, macroclasses, th_sim):
    kb = nesy.load(name)
    assert (len(kb.sorts["Class"]), len(kb.sorts["Macro"] or ())) == (classes, macroclasses)
    assert len(kb.symbols["macro"].table or ()) == (classes if macroclasses else 0)
    assert kb.params["th_sim"] == th_sim
    assert kb.axioms == nesy.load("flpn").axioms
    kb.compile("log")


@pytest.mark.parametrize(
    ("present", "splits", "remedy"),
    [
        ([], "att_splits.mat", "xlsa17.zip"),
        (["att_splits.mat"], "att_splits.mat", "res101.mat is missing.*xlsa17.zip"),
        (["res101.mat"], "att_splits.mat", "xlsa17.zip"),
        (["res101.mat", "sent_splits.mat"], "att_splits.mat", "xlsa17.zip"),
        (["res101.mat", "att_splits.mat"], "sent_splits.mat", "--splits att_splits.mat"),
        (["data/CUB/att_splits.mat"], "att_splits.mat", "Name a folder that has it: .*CUB"),
    ],
)
def test_a_missing_mat_file_is_traced_to_its_source(tmp_path, present, splits, remedy):
    for name in present:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        savemat(tmp_path / name, {"att": np.eye(3)})
    with pytest.raises(FlpnError, match=remedy):
        read_dataset(tmp_path, splits=splits)
