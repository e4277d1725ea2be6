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


def alternate(script, rounds):
    """Run `script --worker` on each side in turn, and return each side's list of answers."""
    if not PACKAGES[1]:
        sys.exit("Set TETHER_REFERENCE to the folder where apache-tvm-ffi is installed")
    answers = [], []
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
            for side, package in enumerate(PACKAGES)
        ]
        for number in range(rounds):
            for worker, given in zip(workers, answers, strict=True):
                print(number, file=worker.stdin, flush=True)
                given.append(json.loads(worker.stdout.readline() or sys.exit("A worker failed")))
        for worker in workers:
            worker.communicate()
    return answers
