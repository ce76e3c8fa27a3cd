import warnings

import pytest

import nesy


@pytest.fixture(autouse=True)
def random_axioms_may_train_nothing():
    warnings.simplefilter("ignore", nesy.NoGradientWarning)
