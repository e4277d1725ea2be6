"""Shared fixtures. A test that uses `calls` or `objects` runs with each set of headers."""

import gc
import os

import pytest

from support.skips import pytest_terminal_summary  # noqa: F401

HEADERS = ["tether", "reference"]


@pytest.fixture(params=HEADERS)
def calls(request):
    from support.samples import load_calls

    library = load_calls(request.param)
    yield library
    library.keep(None)


@pytest.fixture
def our_calls():
    from support.samples import load_calls

    yield load_calls()
    load_calls().keep(None)


@pytest.fixture(params=HEADERS)
def objects(request):
    """Also requires that the test leaves none of the library's objects alive."""
    from support.samples import load_objects

    loaded = load_objects(request.param)
    before = loaded.live()
    yield loaded
    if loaded.live() > before:
        gc.collect()
    assert loaded.live() <= before


@pytest.fixture
def leaks_expected(monkeypatch):
    """For a subprocess that builds native cycles on purpose, or exits with threads at work."""
    if "LSAN_OPTIONS" in os.environ:
        monkeypatch.setenv("ASAN_OPTIONS", f"{os.environ['ASAN_OPTIONS']}:detect_leaks=0")
