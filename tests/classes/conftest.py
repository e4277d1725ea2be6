import gc

import pytest

from support.geometry import load_geometry


@pytest.fixture
def geo():
    """Also requires that the test leaves none of the library's objects alive."""
    loaded = load_geometry("geo")
    before = loaded.live()
    yield loaded
    gc.collect()
    assert loaded.live() == before


@pytest.fixture
def obj(geo):
    return load_geometry("obj")
