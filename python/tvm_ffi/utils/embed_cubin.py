"""Merges a cubin into an object file that declares it with `TVM_FFI_EMBED_CUBIN(name)`.

The cubin is assembled into an object of its own and linked to the input with `ld -r`. Its two
symbols are then made local, so other objects of the same library can use the same name.
"""

from __future__ import annotations

import argparse
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ._cubin import cubin_assembly, cubin_symbols


def _run(command: list[str], verbose: bool) -> None:
    if verbose:
        print(shlex.join(command))
    if shutil.which(command[0]) is None:
        raise RuntimeError(f"Cannot find {command[0]}; install binutils")
    done = subprocess.run(command, capture_output=True, errors="replace", check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{shlex.join(command)} failed:\n{done.stderr}")


def embed_cubin(
    cubin_path: str | Path,
    input_obj_path: str | Path | None,
    output_obj_path: str | Path,
    name: str,
    verbose: bool = False,
) -> None:
    """Write `input_obj_path` with the cubin in it to `output_obj_path`, which may be the same.

    Without an input, the output holds the cubin alone, for other objects to be linked with.
    """
    cubin, output = Path(cubin_path).absolute(), Path(output_obj_path).absolute()
    inputs = [] if input_obj_path is None else [Path(input_obj_path).absolute()]
    for path in (cubin, *inputs):
        if not path.is_file():
            raise FileNotFoundError(f"There is no file {path}")
    localize = [f"--localize-symbol={symbol}" for symbol in cubin_symbols(name)]
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output.parent) as folder:
        source, blob, merged = (Path(folder, file) for file in ("cubin.s", "cubin.o", "merged.o"))
        source.write_text(cubin_assembly(name, cubin), encoding="utf-8")
        _run(["as", str(source), "-o", str(blob)], verbose)
        _run(["ld", "-r", *map(str, inputs), str(blob), "-o", str(merged)], verbose)
        if inputs:
            _run(["objcopy", *localize, str(merged)], verbose)
        merged.replace(output)


def main(argv: Sequence[str] | None = None) -> None:
    """Run as a command, which exits with 1 for a missing file and 2 for any other failure."""
    parser = argparse.ArgumentParser(
        prog="python -m tvm_ffi.utils.embed_cubin", description="Merge a cubin into an object file."
    )
    parser.add_argument("--output-obj", required=True, help="the object file to write")
    parser.add_argument("--input-obj", help="the object file that uses the cubin, if any")
    parser.add_argument("--cubin", required=True, help="the cubin or fatbin")
    parser.add_argument("--name", required=True, help="the name given to TVM_FFI_EMBED_CUBIN")
    parser.add_argument("-v", "--verbose", action="store_true", help="print each command")
    args = parser.parse_args(argv)
    try:
        embed_cubin(args.cubin, args.input_obj, args.output_obj, args.name, args.verbose)
    except (OSError, RuntimeError, ValueError) as error:
        parser.exit(1 if isinstance(error, FileNotFoundError) else 2, f"{parser.prog}: {error}\n")


if __name__ == "__main__":
    main()
