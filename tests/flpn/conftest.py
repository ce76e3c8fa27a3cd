import itertools
import shutil

import pytest

import flpn
from flpn.data import draw_creatures
from tests.flpn.children import TINY


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FLPN_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def creatures(tmp_path_factory):
    return draw_creatures(tmp_path_factory.mktemp("creatures"), images_per_kind=4).folder


@pytest.fixture
def copy_of_creatures(creatures, tmp_path):
    return shutil.copytree(creatures, tmp_path / "creatures")


@pytest.fixture(scope="session")
def train(creatures, tmp_path_factory):
    """Trains a tiny run in a new folder."""
    folder, numbers = tmp_path_factory.mktemp("runs"), itertools.count()

    def train(data=creatures, out=None, **settings):
        return flpn.train(data, out or folder / str(next(numbers)), **TINY | settings)

    return train


@pytest.fixture(scope="session")
def run(train):
    return train()
