"""Runs another project's test files, each in a fork, so that a crash or a hang costs one file.

Usage: foreign_suite.py PLAN REPORT MODULE...

PLAN is JSON: {"files": {path: [test ids] or null for all}, "seconds": for each file}. REPORT gets
a line of JSON for each event: [file, test id or null, outcome, detail]. The modules are imported
once, before the forks; one with a leading dash is made to look absent.
"""

import gc
import importlib
import json
import os
import signal
import sys
from pathlib import Path

import pytest


class Recorder:
    def __init__(self, file, wanted, report):
        self.file, self.wanted, self.report = file, wanted, report

    def record(self, test, outcome, detail=""):
        print(json.dumps([self.file, test, outcome, detail[-2000:]]), file=self.report, flush=True)

    def pytest_collectreport(self, report):
        if not report.passed:
            self.record(None, report.outcome, report.longreprtext)

    def pytest_collection_modifyitems(self, items):
        if self.wanted is not None:
            items[:] = [item for item in items if item.nodeid in self.wanted]

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            self.record(report.nodeid, report.outcome, report.longreprtext)


class OlderTvmTesting:
    """What tests use that later releases dropped from `tvm.testing`. LLVM is the only target."""

    def __init__(self, testing):
        testing.__getattr__ = self.decorator
        testing.parameters = lambda first, *_, **__: [testing.parameter(value) for value in first]

    def decorator(self, name):
        if not name.startswith(("requires_", "uses_", "skip_if_")) and "_targets" not in name:
            raise AttributeError(name)

        def decorate(*args, **_):
            if args and callable(args[0]):
                return decorate()(args[0])
            if name == "parametrize_targets":
                return pytest.mark.skipif(bool(args) and "llvm" not in args, reason=name)
            return pytest.mark.skipif("requires" in name and name != "requires_llvm", reason=name)

        return decorate

    @pytest.fixture
    def target(self):
        return "llvm"

    @pytest.fixture
    def dev(self):
        return sys.modules["tvm"].cpu()


def main(plan, report, modules):
    for name in modules:
        if name.startswith("-"):
            sys.modules[name[1:]] = None
        else:
            importlib.import_module(name)
    plugins = [OlderTvmTesting(sys.modules["tvm.testing"])] if "tvm.testing" in modules else []
    # Else each fork's first full collection would copy every page.
    gc.freeze()
    options = ["-q", "-c", os.devnull, "--rootdir=.", "--noconftest", "--tb=native"]
    options += ["--assert=plain", "-p", "no:cacheprovider", "-p", "no:warnings"]
    for file, wanted in plan["files"].items():
        recorder = Recorder(file, wanted, report)
        if (child := os.fork()) == 0:
            # Counted in processor time, which a busy machine does not use up.
            signal.setitimer(signal.ITIMER_PROF, plan["seconds"])
            pytest.main([*options, file], plugins=[recorder, *plugins])
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        outcome = {0: "finished", -signal.SIGPROF: "cut short"}.get(status, "crashed")
        recorder.record(None, outcome, f"exit status {status}")


if __name__ == "__main__":
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    with open(sys.argv[2], "w") as lines:
        main(json.loads(Path(sys.argv[1]).read_text()), lines, sys.argv[3:])
