"""The JIT's cache rebuilds exactly when an input changed, and survives crowds and accidents."""

import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.jit import VALUE, use_cache, wrap_compiler
from tvm_ffi import cpp

LOAD = """
import tvm_ffi.cpp
print(tvm_ffi.cpp.load("k", sources="k.c").value(), tvm_ffi.cpp.build("k", sources="k.c"))
"""


def make_project(folder, monkeypatch):
    folder.mkdir()
    (folder / "k.c").write_text('#include "n.h"\n' + VALUE % "N")
    (folder / "n.h").write_text("#define N 1\n")
    monkeypatch.chdir(folder)
    use_cache(folder / "cache", monkeypatch)
    return folder


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    return make_project(tmp_path / "a b", monkeypatch)


@pytest.fixture
def compilations(project, monkeypatch):
    return wrap_compiler(project, monkeypatch)


def value(**options):
    return cpp.load("k", sources="k.c", **options).value()


def rewrite_keeping_mtime(path, text):
    before = os.stat(path)
    Path(path).write_text(text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def start_loader(**options):
    return subprocess.Popen([sys.executable, "-c", LOAD], stdout=subprocess.PIPE, **options)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


# The cache trusts a file's status only once it is two seconds old.
@pytest.mark.parametrize("age", [0, 2.1])
def test_header_changed_with_its_mtime_kept_gives_new_code(age):
    time.sleep(age)
    old = cpp.load("k", sources="k.c")
    rewrite_keeping_mtime("n.h", "#define N 2\n")
    assert (value(), old.value()) == (2, 1)


def test_touched_files_rebuild_nothing(compilations):
    first = cpp.build("k", sources="k.c")
    for name in ("k.c", "n.h"):
        os.utime(name, (2e9, 2e9))
    assert cpp.build("k", sources="k.c") == first
    assert start_loader().communicate()[0].decode() == f"1 {first}\n"
    assert compilations() == 1


def test_only_the_changed_source_is_compiled_again(compilations):
    Path("n.h").write_text("int other(void);\n#define N other()\n")
    for n in (1, 2):
        Path("other.c").write_text(f"int other(void) {{ return {n}; }}")
        assert value(cpp_files="other.c") == n
    assert compilations() == 3


@pytest.mark.parametrize("name", ["$x #1", "it's: (é)", 'a"b,c;d', "back\\slash"])
def test_any_folder_name_works(name, tmp_path, monkeypatch):
    compilations = wrap_compiler(make_project(tmp_path / name, monkeypatch), monkeypatch)
    assert (value(), value(), compilations()) == (1, 1, 1)
    rewrite_keeping_mtime("n.h", "#define N 2\n")
    assert value() == 2


def test_flags_and_compiler_are_part_of_the_key(project, monkeypatch):
    Path("n.h").write_text("#ifndef N\n#define N 0\n#endif\n")
    assert [value(extra_cflags=[f"-DN={n}"]) for n in (1, 2, 1)] == [1, 2, 1]
    for n in (3, 44):
        wrap_compiler(project, monkeypatch, f'set -- "$@" -DN={n}')
        assert value() == n


def test_relative_include_flag_follows_the_current_directory(project, monkeypatch):
    Path("k.c").write_text("#include <m.h>\n" + VALUE % "M")
    for n in (1, 2):
        (project / str(n)).mkdir()
        (project / str(n) / "m.h").write_text(f"#define M {n}\n")
        monkeypatch.chdir(project / str(n))
        assert cpp.load("k", sources=project / "k.c", extra_cflags=["-I."]).value() == n


def test_header_edited_during_the_build_is_noticed_by_the_next(project, monkeypatch):
    wrap_compiler(project, monkeypatch, after="grep -q 2 n.h || echo '#define N 2' > n.h")
    assert [value(), value()] == [1, 2]


def test_failed_build_leaves_no_stale_library():
    assert value() == 1
    Path("n.h").unlink()
    with pytest.raises(RuntimeError, match=r"n\.h"):
        value()
    Path("n.h").write_text("#define N 3\n")
    assert value() == 3


@pytest.mark.parametrize("pattern", ["*.json", "*.so", "*.o"])
def test_damaged_cache_is_rebuilt(pattern, project):
    cpp.build("k", sources="k.c")
    for path in (project / "cache").rglob(pattern):
        path.write_bytes(path.read_bytes()[:20])
    assert value(extra_ldflags="-s" if pattern == "*.o" else None) == 1
    shutil.rmtree(project / "cache")
    assert value() == 1


def test_eight_processes_build_one_library(project, monkeypatch):
    compilations = wrap_compiler(project, monkeypatch, "sleep 0.5")
    loaders = [start_loader() for _ in range(8)]
    printed = {loader.communicate()[0].decode() for loader in loaders}
    (library,) = (project / "cache").rglob("*.so")
    assert printed == {f"1 {library}\n"}
    assert compilations() == 1


def test_threads_build_one_library(compilations):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: value(), range(4))) == [1] * 4
    assert compilations() == 1


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT], ids=lambda how: how.name)
def test_build_after_a_killed_one_works(how, project, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(project))
    Path("hold").touch()
    wrap_compiler(
        project,
        monkeypatch,
        after="[ -e hold ] && mv hold held; while [ -e held -a ! -e go ]; do sleep 0.05; done",
    )
    loader = start_loader(
        stderr=subprocess.DEVNULL, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    try:
        wait_for(Path("held").exists)
        loader.send_signal(how)
        assert loader.communicate(timeout=60)[0] == b""
    finally:
        Path("go").touch()
    assert value() == 1
