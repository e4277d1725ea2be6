"""The public interface only grows. `make snapshot` records what is new."""

import re

import pytest

from api_snapshot import Snapshot, accepts_every_call
from support.native import ROOT, TESTS


@pytest.mark.parametrize("part", ["native", "python"])
def test_nothing_recorded_is_gone_or_changed(part):
    snapshot = Snapshot(part)
    assert len(snapshot.recorded) > 100
    assert snapshot.broken() == []


def test_removed_and_retyped_functions_are_noticed():
    snapshot = Snapshot("native")
    del snapshot.current["ffi.Array"]
    snapshot.current |= {"TVMFFIObjectIncRef": "(int) -> int", "TVMFFINew": "(void) -> int"}
    assert snapshot.broken() == [
        "TVMFFIObjectIncRef(TVMFFIObjectHandle) -> int is now (int) -> int",
        "ffi.Array is now gone",
    ]


@pytest.mark.parametrize(
    ("old", "new", "allowed"),
    [
        ("(a, b=1)", "(a, b=1, c=2, *rest, d=3, **more)", True),
        ("(a, b)", "(a, b=1)", True),
        ("(a, /, *, b)", "(renamed, b)", True),
        ("", "(a)", True),
        ("(a)", "", False),
        ("(a, b=1)", "(a)", False),
        ("(a, b=1)", "(a, b)", False),
        ("(a, b=1)", "(a, b=2)", False),
        ("(a, b)", "(b, a)", False),
        ("(a, b)", "(a, c)", False),
        ("(a, b)", "(a, *, b)", False),
        ("(a)", "(a, /)", False),
        ("(a)", "(a, *, b)", False),
        ("(a, *rest)", "(a)", False),
    ],
)
def test_signature_may_only_accept_more(old, new, allowed):
    assert accepts_every_call(old, new) is allowed


def test_every_struct_and_constant_of_the_c_header_is_pinned():
    header = (ROOT / "core/include/tvm/ffi/c_api.h").read_text()
    declared = re.findall(r"struct (TVMFFI\w+) \{", header) + re.findall(r"kTVMFFI\w+", header)
    pinned = re.findall(r"\w+", (TESTS / "abi/layout.c").read_text())
    assert sorted(set(declared) - set(pinned)) == []
