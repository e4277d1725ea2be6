"""Ends a run by saying what was skipped, and what to install to run it."""

import re
from collections import defaultdict

# The first pattern that is found in a skip's reason gives the remedy. A reason that has none either
# says what to do, or is a fact of this interpreter or machine.
REMEDIES = {
    r"import '(torch|jax)\b": "pip install --group torch",
    r"import 'nanobind'": "pip install --group bench",
    r"import 'myst_parser'": "pip install --group docs",
    r"import 'cupy\b": "pip install --group gpu",
    r"import '_testcapi'": "use a CPython that has its test modules",
    r"could not import|^cmake is not": "pip install --group test",
    r"^clang(\+\+)? is not": "apt install clang",
    r"^(gcc|g\+\+) is not": "apt install g++",
    r"^cargo is not": "apt install cargo",
    r"^Debian's crates": "apt install librust-paste-dev librust-proc-macro-error-dev",
    r"CUDA toolkit is not": "install NVIDIA's CUDA toolkit, and put nvcc on PATH; it needs no GPU",
    r"^there is a GIL": "make test PYTHON=python3.14t VENV=$PWD/build/3.14t TORCH=",
}


def pytest_terminal_summary(terminalreporter):
    skipped = defaultdict(list)
    for report in terminalreporter.stats.get("skipped", []):
        reason = report.longrepr[2].removeprefix("Skipped: ").partition(": No module named")[0]
        skipped[reason].append(report.nodeid)
    if skipped:
        terminalreporter.section("skipped")
    for reason, tests in sorted(skipped.items()):
        whole = [test for test in tests if "::" not in test]
        files = [test.partition("::")[0] for test in tests if "::" in test]
        parts = [f"{files.count(file)} in {file}" for file in sorted(set(files))]
        terminalreporter.line(reason)
        terminalreporter.line(
            f"  {', '.join([f'all of {file}' for file in sorted(whole)] + parts)}"
        )
        remedy = next((text for sign, text in REMEDIES.items() if re.search(sign, reason)), None)
        if remedy:
            terminalreporter.line(f"  To run them: {remedy}")
