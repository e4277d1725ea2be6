"""The instructions that each row of calls.py takes, which callgrind counts the same in every run.

The profiles stay in build/instructions, for callgrind_annotate.
"""

import argparse
import gc
import os
import re
import shutil

import calls
import contenders

PROFILES = contenders.ROOT / "build" / "instructions"
REPEATS = 200


def run_rows(contender, rows):
    """In the worker. Callgrind starts counting at `getppid`, and writes a profile at `getpgrp`."""
    names = calls.namespace(contender, with_torch=any("torch" in row.label for row in rows))
    gc.freeze()
    os.getpgrp()  # The first profile is not wholly cleared of the start-up.
    for row in rows:
        if prepared := calls.prepare(row, names):
            prepared[0].timeit(REPEATS // 4)
            os.getppid()
            prepared[0].timeit(REPEATS)
            os.getpgrp()
            print(row.label)


def count(contender, rows, words):
    stem = PROFILES / contender
    callgrind = ["valgrind", "-q", "--tool=callgrind", f"--callgrind-out-file={stem}"]
    callgrind += ["--zero-before=getppid", "--dump-before=getpgrp"]
    worker = calls.start(contender, __file__, "--worker", contender, *words, through=callgrind)
    labels = worker.communicate()[0].splitlines()
    if worker.returncode != 0:
        raise SystemExit(f"{contender} failed")
    for number, label in enumerate(labels, 2):
        row = next(row for row in rows if row.label == label)
        profile = stem.with_suffix(f".{number}")
        total = int(re.search(r"^totals: (\d+)", profile.read_text(), re.MULTILINE)[1])
        profile.rename(f"{stem}-{re.sub(r'[^a-zA-Z0-9]+', '-', label)}")
        yield row, total / (REPEATS * calls.UNROLLED * row.operations)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the rows whose label has one of these")
    parser.add_argument("--beside", action="append", default=[], choices=calls.CONTENDERS[1:])
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    options = parser.parse_args()
    # Importing torch under callgrind takes minutes, so its row has to be asked for.
    rows = [row for row in calls.ROWS if options.words or "torch" not in row.label]
    rows = calls.chosen(rows, options.words)
    if options.worker:
        return run_rows(options.worker, rows)
    if not shutil.which("valgrind"):
        raise SystemExit("This needs valgrind")
    PROFILES.mkdir(parents=True, exist_ok=True)
    os.environ["PYTHONHASHSEED"] = "0"
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Its idle threads would be counted.
    names, counts = ["tether", *options.beside], {row: {} for row in rows}
    for name in names:
        contenders.build(name)
        for row, instructions in count(name, rows, options.words):
            counts[row][name] = instructions
    calls.report(counts, names, "instructions")


if __name__ == "__main__":
    main()
