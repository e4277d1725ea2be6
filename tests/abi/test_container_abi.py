"""One library source, compiled against our headers and the reference's, loaded in one process."""

import pytest

from support.native import build_library, build_program, run_tool


@pytest.mark.parametrize("kind", ["Array", "List", "Map", "Dict"])
def test_either_headers_edit_what_the_other_built(kind, monkeypatch):
    for variable, headers in (("THEIRS", "reference"), ("OURS", "tether")):
        monkeypatch.setenv(variable, str(build_library("abi/container_ops.cc", headers)))
    run_tool([build_program("abi/container_exchange.cc"), f"exchange_{kind}"])
