"""Refuses to run from a folder into which both tether-ffi and apache-tvm-ffi were installed."""

import os
import sys


def check() -> None:
    """Raise ImportError, with the remedy, if this package's folder has the reference's files."""
    package = os.path.dirname(os.path.abspath(__file__))
    # Every release of the reference has this file; our libinfo is a folder.
    if os.path.exists(os.path.join(package, "libinfo.py")):
        pip = f"{sys.executable} -m pip"
        raise ImportError(
            f"{package} holds files of both tether-ffi and apache-tvm-ffi, which overwrite each "
            "other. Remove both:\n"
            f"    {pip} uninstall -y apache-tvm-ffi tether-ffi\n"
            "Then, in Tether's checkout, install it with the placeholder that keeps pip from "
            "bringing apache-tvm-ffi back:\n"
            f"    {pip} install . ./placeholder",
            name="tvm_ffi",
        )
