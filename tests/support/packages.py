"""Fetches other people's packages by name into build/packages, each into a folder of its own."""

import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from support.native import ROOT, run_tool

PACKAGES = ROOT / "build" / "packages"


def pip(*words):
    return run_tool([sys.executable, "-m", "pip", "--quiet", *words])


def _once(name, make):
    """The folder `name`, which `make(scratch)` produces unless an earlier run has done so."""
    folder = PACKAGES / name
    if not folder.exists():
        PACKAGES.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=PACKAGES) as scratch:
            shutil.move(make(Path(scratch)), folder)
    return folder


def installed(name, version):
    """A folder for PYTHONPATH that holds the published wheel, without its dependencies."""

    def install(scratch):
        options = ["--no-deps", "--no-compile", "--only-binary=:all:"]
        pip("install", *options, "--target", scratch / "site", f"{name}=={version}")
        return scratch / "site"

    return _once(f"{name}-{version}-{sys.implementation.cache_tag}{sys.abiflags}", install)


def source_tree(name, version):
    """The published source distribution, unpacked."""

    def unpack(scratch):
        pip("download", "--no-deps", "--no-binary", name, "--dest", scratch, f"{name}=={version}")
        (archive,) = scratch.glob("*.tar.gz")
        with tarfile.open(archive) as files:
            files.extractall(scratch, filter="data")
        return scratch / archive.name.removesuffix(".tar.gz")

    return _once(f"{name}-{version}-source", unpack)
