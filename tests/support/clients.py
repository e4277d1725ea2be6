"""Environments in which a client is installed beside Tether as docs/switching.md says.

They lie under build/clients. Each sees this environment's packages too, so that torch and JAX are
not installed again.
"""

import functools
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import textwrap
from collections import Counter, defaultdict
from pathlib import Path

from support.native import ROOT, TESTS
from support.packages import installed, pip

CLIENTS = ROOT / "build" / "clients"


@functools.cache
def tether_wheel():
    """The working tree as a wheel. It reuses what `make build` has compiled."""
    shutil.rmtree(CLIENTS / "wheel", ignore_errors=True)
    for stale in (ROOT / "build").glob("lib.*"):
        shutil.rmtree(stale)
    pip("wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", CLIENTS / "wheel", ROOT)
    return next((CLIENTS / "wheel").glob("*.whl"))


class Client:
    """An environment with Tether, the placeholder, and then `name` with all that it requires."""

    def __init__(self, name, version, stands_for=""):
        self.folder = CLIENTS / f"{name}-{version}-{sys.implementation.cache_tag}{sys.abiflags}"
        self.site = Path(sysconfig.get_path("purelib", vars={"base": self.folder}))
        if not self.site.exists():
            subprocess.run([sys.executable, "-m", "venv", "--without-pip", self.folder], check=True)
            (self.site / "shared.pth").write_text(sysconfig.get_path("purelib"))
        install = ["-m", "pip", "install", "--quiet", "--no-compile"]
        self.python(*install, "--force-reinstall", "--no-deps", tether_wheel())
        self.python(*install, ROOT / "placeholder", TETHER_STANDS_FOR=stands_for)
        self.python(*install, f"{name}=={version}")
        # Importing refuses a folder that pip has written the reference into.
        where = self.run("import tvm_ffi; print(tvm_ffi.__file__, hasattr(tvm_ffi, 'torch_op'))")
        assert where == f"{self.site}/tvm_ffi/__init__.py True\n"

    def attempt(self, *words, reference=None, cwd=None, **variables):
        """Run the environment's Python; with `reference`, on that release instead of Tether."""
        path = [installed("apache-tvm-ffi", reference)] if reference else []
        cache = self.folder / f"cache-{reference or 'tether'}"
        environment = {
            **os.environ,
            "PYTHONPATH": os.pathsep.join(map(str, [*path, TESTS])),
            "TVM_FFI_CACHE_DIR": str(cache),
            "TILELANG_CACHE_DIR": str(cache / "tilelang"),
            # Else the reference compiles an add-on for torch when it is imported.
            "TVM_FFI_DISABLE_TORCH_C_DLPACK": "1" if reference else "0",
            **variables,
        }
        command = [self.folder / "bin/python", "-X", "faulthandler", *map(str, words)]
        return subprocess.run(
            command, env=environment, cwd=cwd or self.folder, capture_output=True, text=True
        )

    def python(self, *words, **options):
        """As `attempt`, but require exit status 0, and return what was printed."""
        done = self.attempt(*words, **options)
        assert done.returncode == 0, f"exit status {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    def run(self, code, *args, **options):
        return self.python("-c", textwrap.dedent(code), *args, **options)

    def outcomes(self, root, files, modules, seconds, reference=None):
        """Run test files under `root`, and give each event's outcome and detail by (file, test)."""
        plan, report = (self.folder / f"{reference or 'tether'}.{end}" for end in ("json", "jsonl"))
        plan.write_text(json.dumps({"files": files, "seconds": seconds}))
        script = TESTS / "clients/foreign_suite.py"
        options = {"reference": reference, "cwd": root, "PYTHONHASHSEED": "0"}
        self.python(script, plan, report, *modules, **options)
        found = {}
        for file, test, *result in map(json.loads, report.read_text().splitlines()):
            # A file that failed to load also finishes, which says nothing more.
            if result[0] != "finished":
                found[file, test] = result
        return found

    def require_no_worse(self, reference, root, files, modules, seconds=120):
        """Require that what does not pass on Tether does not pass on `reference` either.

        The reference gets half the time, so a file that is merely long on both is no failure.
        """
        ours = self.outcomes(root, dict.fromkeys(files), modules, seconds)
        doubtful = defaultdict(list)
        for (file, test), (outcome, _) in ours.items():
            if outcome != "passed":
                doubtful[file].append(test)
        again = {file: None if None in tests else tests for file, tests in doubtful.items()}
        theirs = self.outcomes(root, again, modules, seconds / 2, reference)
        worse = {}
        for (file, test), (outcome, _) in theirs.items():
            here = ours.get((file, test)) or ours.get((file, None), ["not collected", ""])
            if outcome == "passed" and here[0] != "passed":
                worse[test] = here
        tally = Counter(
            f"{'tests' if test else 'files'} {result[0]}" for (_, test), result in ours.items()
        )
        print(f"{self.folder.name}, {len(files)} files: {dict(tally)}")
        assert not worse, "\n".join(f"{test}: {how}\n{why}" for test, (how, why) in worse.items())
        return tally["tests passed"]
