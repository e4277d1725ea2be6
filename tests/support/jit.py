"""What the tests of the JIT share."""

import os
import shlex

from support.native import PACKAGE

# A C source, which compiles in a few milliseconds, whose function `value` returns an expression.
VALUE = """
#include <tvm/ffi/c_api.h>
int __tvm_ffi_value(void* self, const TVMFFIAny* args, int32_t count, TVMFFIAny* result) {
  result->type_index = kTVMFFIInt;
  result->v_int64 = %s;
  return 0;
}
"""


def use_cache(folder, monkeypatch):
    """Have this process and its children build into `folder`."""
    monkeypatch.setenv("TVM_FFI_CACHE_DIR", str(folder))
    monkeypatch.setenv("PYTHONPATH", str(PACKAGE.parent), prepend=os.pathsep)
    return folder


def wrap_compiler(folder, monkeypatch, before="", after=""):
    """Run shell commands around each compilation of C, and return a function that counts them."""
    log, script = folder / "compilations", folder / "wrapped cc"
    log.touch()
    script.write_text(
        '#!/bin/sh\n[ "$1" = --version ] && exec cc --version\n'
        f'echo >> {shlex.quote(str(log))}\n{before}\ncc "$@" || exit\n{after}\n'
    )
    script.chmod(0o755)
    monkeypatch.setenv("CC", str(script))
    return lambda: len(log.read_text())
