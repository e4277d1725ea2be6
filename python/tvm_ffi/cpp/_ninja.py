"""Runs build commands through ninja in a private folder, and learns which files they read.

The commands run in the caller's directory, so a relative path in a flag means what it would in a
shell. Ninja sees no file names, only numbered jobs: the store decides what is stale, and no path
has to fit ninja's syntax.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ._inputs import Stamp, stamp_inputs
from ._toolchain import Compiler, Words

_QUIET_SECONDS = 1.0
# Ninja hands a command to the shell as one argument, which Linux limits to 128 KB.
_LONGEST_LINE = 30_000
_STATUS = re.compile(r"\[\d+/\d+\]")
# nvcc splits its options at commas and hands them to a shell without escaping them.
_BREAKS_NVCC = re.compile(r"""[$`"'\\,]""")

# What to do about failures that are the machine's and not the source's.
_ADVICE = {
    r"\bcuda(_runtime)?\.h(: No such file|' file not found)": (
        'Install the CUDA toolkit, set CUDA_HOME to its folder, and pass backend="cuda".'
    ),
    r"(cannot|unable to) find (library )?-lcuda\b": (
        "Install the NVIDIA driver, or add -L and the toolkit's stubs folder to extra_ldflags."
    ),
    r"unsupported (GNU|clang) version|[Hh]ost compiler targets unsupported": (
        "Set NVCC_CCBIN or CXX to a host compiler that this nvcc supports."
    ),
    r"__global__\W+ does not name|unknown type name \W__global__": (
        "GPU code belongs in cuda_sources, or in a file whose name ends in .cu."
    ),
    r"null character(\(s\))? ignored|UTF-16 \(.E\) byte order mark": (
        "A file named above is UTF-16, UTF-32 or no text at all; save it as UTF-8."
    ),
}


class Progress:
    """A line on the terminal that appears once a build is slow, and is wiped when it ends."""

    def __init__(self, name: str) -> None:
        self.stage = "waiting for another build"
        self._name = name
        self._done = threading.Event()
        self._painter = threading.Thread(target=self._paint, daemon=True)

    def __enter__(self) -> Progress:
        if sys.stderr is not None and sys.stderr.isatty():
            self._painter.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        if self._painter.is_alive():
            self._painter.join()

    def _paint(self) -> None:
        started = time.monotonic()
        if self._done.wait(_QUIET_SECONDS):
            return
        while not self._done.is_set():
            line = f"Building {self._name}: {self.stage} ({time.monotonic() - started:.0f} s)"
            print(f"\r{line}\x1b[K", end="", file=sys.stderr, flush=True)
            self._done.wait(0.2)
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def _prerequisites(rule: str) -> Iterator[str]:
    """Yield the files that a make rule depends on."""
    listed = rule.replace("\\\n", " ").partition(":")[2].partition("\n")[0]
    for word in re.findall(r"(?:\\ |\S)+", listed):
        yield re.sub(r"\\([ #:])", r"\1", word).replace("$$", "$")


def _linked_objects(trace: str) -> Iterator[str]:
    """Yield the files whose code the linker copied; shared libraries are bound at load time."""
    for line in trace.splitlines():
        path = re.sub(r"(?<=\.a)\(.*\)$", "", line)
        if path.endswith((".a", ".o", ".obj")) and os.path.isfile(path):
            yield path


class Workshop:
    """One run of ninja: compilations in parallel, then at most one link."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._jobs: list[str] = []
        self._disguises: dict[Path, Path] = {}
        # File times come from a coarser clock than time.time(), so take the start from a file.
        self._started_ns = folder.stat().st_ctime_ns

    def _output(self, name: str) -> Path:
        folder = self._folder / f"out{len(self._jobs)}"
        folder.mkdir()
        return folder / name

    def _add(self, command: str, after: str = "") -> None:
        command = f"cd {shlex.quote(os.getcwd())} && {command}"
        if re.search(r"[\n\r\0]", command):
            raise ValueError(f"A path or flag has a line break or a NUL in it: {command!r}")
        if len(command) > _LONGEST_LINE:
            script = self._folder / f"job{len(self._jobs)}.sh"
            script.write_bytes(os.fsencode(command))
            command = f"/bin/sh {script.name}"
        edge = f"build job{len(self._jobs)}: run {after}"
        self._jobs.append(f"{edge}\n  line = {command.replace('$', '$$')}\n")

    def _disguise(self, word: str | Path) -> str | Path:
        if isinstance(word, str) or not _BREAKS_NVCC.search(str(word)):
            return word
        if word not in self._disguises:
            link = self._folder / f"in{len(self._disguises)}-{_BREAKS_NVCC.sub('_', word.name)}"
            link.symlink_to(word)
            self._disguises[word] = link
        return self._disguises[word]

    def compile(self, compiler: Compiler, flags: Words, source: Path, name: str) -> Path:
        """Plan a compilation, and return where its output `name` will be."""
        output = self._output(name)
        words: Words = [*flags, "-c", source]
        if compiler.is_nvcc:
            if _BREAKS_NVCC.search(str(source)):
                words += ["-I", source.parent]
            words = [self._disguise(word) for word in words]
        words += ["-o", output, "-MD", "-MT", "output", "-MF", f"{output}.d"]
        command = shlex.join([*compiler.command, *map(str, words)])
        self._add(f"{command} && : > {shlex.quote(f'{output}.done')}")
        return output

    def has_made(self, output: Path) -> bool:
        """Whether the compilation of `output` has run to its end."""
        return Path(f"{output}.done").exists()

    def borrow(self, path: Path) -> Path:
        """Return a private copy of a file."""
        return Path(shutil.copy(path, tempfile.mkdtemp(dir=self._folder)))

    def link(self, compiler: Compiler, words: Words, name: str) -> Path:
        """Plan the link that follows every compilation, and return where `name` will be."""
        output = self._output(name)
        command = shlex.join([*compiler.command, *map(str, words), "-Wl,-t", "-o", str(output)])
        after = " ".join(f"job{number}" for number in range(len(self._jobs)))
        self._add(f"{command} > {shlex.quote(f'{output}.trace')}", after)
        return output

    def run(self, what: str, progress: Progress) -> None:
        """Run the plan. Raises RuntimeError with the tools' output if any of it fails."""
        import ninja

        script = "rule run\n  command = $line\n  description = $out\n" + "".join(self._jobs)
        (self._folder / "build.ninja").write_bytes(os.fsencode(script))
        jobs = os.getenv("MAX_JOBS", "").strip()
        log = []
        with subprocess.Popen(
            [os.path.join(ninja.BIN_DIR, "ninja"), *([f"-j{jobs}"] if jobs.isdigit() else [])],
            cwd=self._folder,
            env={**os.environ, "NINJA_STATUS": "[%f/%t] "},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        ) as process:
            try:
                for line in process.stdout or ():
                    if status := _STATUS.match(line):
                        progress.stage = f"compiling {status[0]}"
                    else:
                        log.append(line)
            except BaseException:
                process.terminate()
                raise
        if process.returncode != 0:
            output = "".join(log)
            advice = [text for symptom, text in _ADVICE.items() if re.search(symptom, output)]
            raise RuntimeError("\n".join([f"Failed to build {what}:", output, *advice]).rstrip())
        if os.getenv("TVM_FFI_CPP_EXTENSION_LOG_BUILD") in ("1", "stdout", "stderr"):
            import logging

            logging.getLogger("tvm_ffi.cpp").info("Built %s\n%s", what, "".join(log))

    def stamp(self, paths: Sequence[str]) -> dict[str, Stamp]:
        """Stamp inputs of this run, seeing through disguises."""
        inside = str(self._folder)
        real = (os.path.realpath(path) if path.startswith(inside) else path for path in paths)
        return stamp_inputs(real, self._started_ns)

    def included(self, output: Path) -> list[str]:
        """Return the headers that the compilation of `output` read."""
        # Plain assembly is not preprocessed, so it has no list.
        rule = Path(f"{output}.d")
        return list(_prerequisites(os.fsdecode(rule.read_bytes()))) if rule.exists() else []

    def linked(self, output: Path) -> list[str]:
        """Return the objects and archives that went into `output`."""
        return list(_linked_objects(os.fsdecode(Path(f"{output}.trace").read_bytes())))


@contextmanager
def workshop() -> Iterator[Workshop]:
    """Give a Workshop whose folder is removed afterwards."""
    with tempfile.TemporaryDirectory(prefix="tvm-ffi-", ignore_cleanup_errors=True) as folder:
        yield Workshop(Path(folder))
