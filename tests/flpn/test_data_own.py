import unicodedata

import numpy as np
import pytest

from flpn.data import read_classes, read_dataset
from flpn.data.tables import require_same_scale
from flpn.errors import FlpnError
from flpn.progress import showing

TABLE = "class,stripes,size\nzebra,1,0.5\nblue whale,0,30\ntiger,1,0.25\nokapi,1,0.75\n"
FOLDERS = {"zebra": 10, "blue whale": 5, "tiger": 3}


@pytest.fixture
def own(tmp_path):
    """Reading a data set opens no image, so empty files will do."""

    def read(table=TABLE, folders=FOLDERS, files=(), **lists):
        images = [f"images/{folder}/{n}.jpg" for folder, count in folders.items() for n in range(count)]
        for file in [*images, *files]:
            (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / file).touch()
        (tmp_path / "attributes.csv").write_text(table, encoding="utf-8")
        for name, text in lists.items():
            (tmp_path / f"{name}.txt").write_text(text, encoding="utf-8")
        return read_dataset(tmp_path)

    return read


def paths(data, indices):
    return [data.images[index].relative_to(data.root / "images").as_posix() for index in indices]


def test_a_list_saved_by_a_spreadsheet_is_read(own, tmp_path):
    (tmp_path / "unseen.csv").write_text("class\ntiger\n", encoding="utf-8")
    assert own().seen.tolist() == [True, True, False, False]


def test_splits(own):
    data = own(unseen="Tiger\n")
    assert data.class_names == ("zebra", "blue whale", "tiger", "okapi")
    assert data.seen.tolist() == [True, True, False, False]
    assert [data.class_names[label] for label in data.labels] == [image.parent.name for image in data.images]
    assert data.labels[data.test_seen].tolist() == [0, 0, 1]
    assert data.labels[data.test_unseen].tolist() == [2, 2, 2]
    assert sorted([*data.train, *data.test_seen, *data.test_unseen]) == list(range(18))


def test_the_held_out_fifth_is_fixed_for_good(own):
    """A saved run is scored on this split by later releases."""
    data = own()
    assert paths(data, data.test_seen) == ["zebra/2.jpg", "zebra/6.jpg", "blue whale/2.jpg", "tiger/2.jpg"]
    assert paths(data, read_dataset(data.root, seed=1).test_seen) != paths(data, data.test_seen)


def test_a_class_with_one_image_trains_on_it(own):
    data = own(folders={"zebra": 1, "tiger": 2})
    assert (len(data.train), len(data.test_seen)) == (3, 0)


def test_listed_test_images(own):
    listed = "zebra/1.jpg\nimages\\Blue_Whale\\2.JPG\n/home/me/zoo/images/tiger/0.jpg\n9.jpg\n"
    data = own(test_seen=listed)
    assert paths(data, data.test_seen) == ["zebra/1.jpg", "zebra/9.jpg", "blue whale/2.jpg", "tiger/0.jpg"]


@pytest.mark.parametrize("folder", ["Blue_Whale", "blue+whale", "BLUE  WHALE", "BlueWhale", "blue-whale"])
def test_folders_match_loosely(own, folder):
    assert own(folders={"zebra": 1, folder: 1}).labels.tolist() == [0, 1]


def test_decomposed_accents_match_and_signs_do_not(own):
    table = "class,a\nGänse,1\nB+,2\nB-,3\n1_11,4\n11_1,5\n"
    assert own(table, {unicodedata.normalize("NFD", "gänse"): 1, "b-": 1, "11 1": 1}).labels.tolist() == [
        0,
        2,
        4,
    ]


def test_stray_files_are_skipped_and_extras_found(own):
    strays = [".DS_Store", "._0.jpg", "Thumbs.db", "notes.txt", ".ipynb_checkpoints/0.jpg"]
    files = [f"{folder}/{stray}" for folder in ("images", "images/tiger", "Unlabeled") for stray in strays]
    files += ["images/__MACOSX/0.jpg", "images/tiger/cubs/A.JPEG", "Unlabeled/x.PNG", "zoo.kb", "._zoo.kb"]
    data = own(files=files)
    assert len(data.images) == 19
    assert [image.name for image in data.unlabelled] == ["x.PNG"]
    assert data.kb.name == "zoo.kb"


def test_several_knowledge_bases_matter_only_to_those_who_ask(own):
    data = own(files=["a.kb", "b.kb"])
    with pytest.raises(FlpnError, match="Choose one with --kb"):
        _ = data.kb


def test_classes_with_the_same_attributes_are_named(own, capsys):
    with showing():
        own(TABLE + "quagga,1,0.5\n")
    assert "`zebra`, `quagga` have the same attributes" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"folders": FOLDERS | {"okapy": 1, "yak": 1}}, "(?s)`okapy` is not a class.*`okapi`.*`yak` is not"),
        ({"folders": FOLDERS | {"blue_whale": 1}}, "both match the class `blue whale`"),
        ({"folders": {"zebra": 3}}, "at least two classes"),
        ({"folders": {}}, "no `images` folder"),
        ({"files": ["images/cat.jpg"]}, "no class folder holds `cat.jpg`"),
        ({"files": [f"images/okapi/{n}.CR2" for n in "123"]}, "okapi: no file here .* `1.CR2`"),
        ({"files": ["images/train/okapi/1.jpg"]}, "`train` is not a class.* straight in images/"),
        ({"unseen": "\ntigre\n"}, "unseen.txt:2: `tigre` is not a class.*`tiger`"),
        ({"test_seen": "tiger/9.jpg\n"}, "test_seen.txt:1: there is no image `tiger/9.jpg`"),
        ({"test_seen": "1.jpg\n"}, "could be any of"),
        ({"test_seen": "tiger/0.jpg\ntiger/1.jpg\ntiger/2.jpg\n"}, "no training image is left for `tiger`"),
        ({"table": TABLE + "Blue_Whale,0,1\n"}, "csv:6: the class `Blue_Whale` is already at .*csv:3"),
        ({"table": TABLE + "yak,,1\n"}, "csv:6, column 2: the cell is empty.*`stripes` for `yak`"),
        ({"table": TABLE + "yak,1,big\n"}, "`big` is not a number"),
        ({"table": TABLE + "yak,1,1e60\n"}, "too large"),
        ({"table": TABLE + ",1,1\n"}, "csv:6: this class has no name"),
        ({"table": TABLE.replace("size", "Stripes")}, "the attribute `Stripes` is already"),
        ({"table": TABLE.partition("\n")[2]}, "does not name any attribute"),
        ({"table": "class,a\nzebra,1\ntiger,1\n"}, "every class has the same attributes"),
        ({"table": "class,a,hue\nzebra,1,white\ntiger,0,red\n"}, "column 3: `hue` holds no number.* `notes`"),
        ({"table": "class,notes\nzebra,wild\ntiger,shy\n"}, "does not name any attribute"),
        ({"table": ""}, "not a table"),
    ],
)
def test_faults_are_named(own, change, message):
    with pytest.raises(FlpnError, match=message):
        own(**change)


def test_a_folder_in_neither_layout(tmp_path):
    with pytest.raises(FlpnError, match=r"neither attributes\.csv"):
        read_dataset(tmp_path)
    (tmp_path / "Attributes.xlsx").touch()
    with pytest.raises(FlpnError, match="save it as CSV"):
        read_dataset(tmp_path)
    with pytest.raises(FlpnError, match="no such folder"):
        read_dataset(tmp_path / "nothing")


@pytest.mark.parametrize(
    "content",
    [
        b"class,flies,size,legs\nbat,1,0.5,2\nemu,0,1200,2\n",
        b"\xef\xbb\xbfZoo;;;\r\n\r\nClass;flies;size;legs\r\nbat;Yes;0,5;2\r\n;;;\r\nemu;no;1200;2\r\n",
        "\tflies\tsize\tlegs\nbat\tTRUE\t50%\t2\nemu\tFALSE\t1.2e3\t2\n".encode("utf-16"),
        b",class,flies,size,legs\n0,bat,1,0.5,2\n1,emu,0,1200,2\n",
        b"flies,size,class,legs\n1,0.5,bat,2\n0,1200,emu,2\n",
        b"class,flies,size,legs,Remarks\nbat,1,0.5,2,checked\nemu,0,1200,2,2019\n",
        b"class,flies,Habitat,size,legs,Notes\nbat,1,lives in caves,0.5,2,\nemu,0,,1200,2,\n",
        b"Comment,flies,size,legs,class\nok,1,0.5,2,bat\n,0,1200,2,emu\n",
        b"class,flies,size,legs\nbat,1,0.5,2\nemu,0,1200,2\nTotal,1,1200.5,4\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, content):
    (tmp_path / "table.csv").write_bytes(content)
    table = read_classes(tmp_path / "table.csv")
    assert (table.class_names, table.attribute_names) == (("bat", "emu"), ("flies", "size", "legs"))
    np.testing.assert_array_equal(table.values, [[1, 0.5, 2], [0, 1200, 2]])


def test_new_classes_come_in_the_order_of_the_models_attributes(tmp_path):
    path = tmp_path / "new.csv"
    path.write_text("class,Size,has stripes\nyak,3,0\n")
    assert read_classes(path, ["has_stripes", "size"]).values.tolist() == [[0, 3]]
    with pytest.raises(FlpnError, match="no column for `horns`"):
        read_classes(path, ["has_stripes", "size", "horns"])
    with pytest.raises(FlpnError, match="`has stripes` is not an attribute that the model knows"):
        read_classes(path, ["size"])
    with pytest.raises(FlpnError, match=r"gone\.csv: cannot read it"):
        read_classes(tmp_path / "gone.csv")


def test_shares_are_refused_beside_percentages_but_small_things_are_not():
    percentages = np.random.default_rng(0).uniform(0, 100, (20, 8))
    with pytest.raises(FlpnError, match="`yak` are all at most 1"):
        require_same_scale(["yak"], percentages[:1] / 100, percentages, "new.csv")
    zoo = np.array([[0, 1, 0, 500], [1, 0, 0, 220], [0, 0, 1, 100]])
    require_same_scale(["mouse", "elephant"], np.array([[0, 0, 0, 0.02], [0, 0, 0, 6000]]), zoo, "new.csv")


def test_a_class_folder_with_only_notes_is_unseen(own):
    assert not own(files=["images/okapi/README", "images/okapi/notes.pdf"]).seen[-1]
