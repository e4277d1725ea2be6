"""Runs a benchmark's jobs on Tether and on the reference, which cannot share a process."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

PACKAGES = [str(Path(__file__).resolve().parents[1] / "python"), os.getenv("TETHER_REFERENCE")]


def serve(measure):
    """In a worker: answer each request with what `measure(round)` returns."""
    for line in sys.stdin:
        print(json.dumps(measure(int(line))), flush=True)


def has_reference():
    return bool(PACKAGES[1]) and Path(PACKAGES[1], "tvm_ffi").is_dir()


def alternate(script, rounds, alone=False):
    """Run `script --worker` on each side in turn, and return each side's list of answers.

    With `alone`, the only side is Tether.
    """
    if not (alone or has_reference()):
        sys.exit("Set TETHER_REFERENCE to the folder where apache-tvm-ffi is installed")
    packages = PACKAGES[:1] if alone else PACKAGES
    answers = [[] for _ in packages]
    with tempfile.TemporaryDirectory() as cache:
        workers = [
            subprocess.Popen(
                [sys.executable, script, "--worker"],
                env={
                    **os.environ,
                    "PYTHONPATH": package,
                    "TVM_FFI_CACHE_DIR": f"{cache}/{side}",
                    "CCACHE_DISABLE": "1",
                },
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            for side, package in enumerate(packages)
        ]
        for number in range(rounds):
            for worker, given in zip(workers, answers, strict=True):
                print(number, file=worker.stdin, flush=True)
                given.append(json.loads(worker.stdout.readline() or sys.exit("A worker failed")))
        for worker in workers:
            worker.communicate()
    return answers
