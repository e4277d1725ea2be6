"""The JIT's cache rebuilds exactly when an input changed, and survives crowds and accidents."""

import os
import re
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
from tvm_ffi.cpp import _toolchain, cache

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


def test_going_back_to_earlier_code_or_tools_rebuilds_nothing(compilations, monkeypatch):
    for n in (1, 2, 1, 2):
        Path("n.h").write_text(f"#define N {n}\n")
        assert value() == n
    for path in ("/a", "/b", "/a"):
        monkeypatch.setenv("CPATH", path)
        assert value() == 2
    assert (value(extra_ldflags="-s"), compilations()) == (2, 4)


def test_what_compiled_before_a_failure_is_kept(compilations, monkeypatch):
    monkeypatch.setenv("MAX_JOBS", "2")
    Path("other.c").write_text("broken")
    with pytest.raises(RuntimeError, match="broken"):
        value(cpp_files="other.c")
    Path("other.c").write_text("")
    assert (value(cpp_files="other.c"), compilations()) == (1, 3)


def test_new_file_that_hides_an_input_is_noticed(project, compilations):
    for folder in ("first", "second/sub"):
        (project / folder).mkdir(parents=True)
    Path("n.h").write_text('#include "sub/m.h"\n#define N M\n')
    for n, folder in enumerate(["second/sub", "first/sub", "sub"]):
        Path(folder).mkdir(exist_ok=True)
        Path(folder, "m.h").write_text(f"#define M {n}\n")
        assert value(extra_cflags="-I first", extra_include_paths="second") == n
    Path("unrelated.h").touch()
    assert (value(extra_cflags="-I first", extra_include_paths="second"), compilations()) == (2, 3)


def test_files_that_flags_or_assembly_name_are_inputs(compilations):
    Path("n.h").write_text(
        'asm(".pushsection .rodata; byte: .incbin \\"byte.bin\\"; .popsection");\n'
        'extern const char byte __attribute__((visibility("hidden")));\n#define N byte + M\n'
    )
    Path("outer.rsp").write_text("@inner.rsp")
    flags = {"extra_cflags": "@outer.rsp", "extra_ldflags": "-Wl,--version-script=v,-Map=map"}
    Path("v").write_text("{ global: *; };")
    for byte, macro in [(1, 10), (2, 10), (2, 20), (2, 20)]:
        Path("byte.bin").write_bytes(bytes([byte]))
        Path("inner.rsp").write_text(f"-DM={macro}")
        assert value(**flags) == byte + macro
    assert compilations() == 3
    Path("v").write_text("{ local: *; };")
    with pytest.raises(AttributeError, match="value"):
        value(**flags)


def test_data_that_inline_assembly_embeds_is_an_input(project):
    text = (
        f'asm(".pushsection .rodata; byte: .incbin \\"{project}/byte.bin\\"; .popsection");\n'
        'extern "C" { extern const char byte __attribute__((visibility("hidden")));'
        f"{VALUE % 'byte'} }}"
    )
    for byte in (1, 2):
        Path("byte.bin").write_bytes(bytes([byte]))
        assert cpp.load_inline("k", cpp_sources=text).value() == byte


def test_header_that_was_only_asked_for_counts(compilations):
    Path("n.h").write_text(
        '#if __has_include(<opt/a.h>)\n#define N 1\n#elif __has_include("b.h")\n#define N 2\n'
        "#else\n#define N 0\n#endif\n"
    )
    Path("with/opt").mkdir(parents=True)
    Path("with/opt/a.h").touch()
    assert [value(extra_include_paths=f) for f in ("without", "with", "without")] == [0, 1, 0]
    Path("b.h").touch()
    assert (value(extra_include_paths="without"), compilations()) == (2, 3)


def test_link_follows_the_file_that_a_library_flag_now_finds(project):
    Path("n.h").write_text("int which(void);\n#define N which()\n")
    shared = "cc -shared v.o -Wl,-soname,{0} -o {0} && ln -sf {0} libv.so"
    makers = ["ar rc libv.a v.o", shared.format("libv.so.1"), shared.format("libv.so.2")]
    for n, make in enumerate(makers):
        Path("v.c").write_text(f"int which(void) {{ return {n}; }}")
        subprocess.run(f"cc -fPIC -c v.c && {make}", shell=True, check=True)
        assert value(extra_ldflags=["-L.", "-lv", f"-Wl,-rpath,{project}"]) == n


def test_build_survives_the_clearing_of_the_cache(project, monkeypatch):
    Path("c++").write_text(
        '#!/bin/sh\n[ "$1" != --version ] && mkdir once && rm -r cache/k_*\nexec c++ "$@"\n'
    )
    Path("c++").chmod(0o755)
    monkeypatch.setenv("CXX", str(project / "c++"))
    assert cpp.load_inline("k", cpp_sources=f'extern "C" {{{VALUE % 9}}}').value() == 9
    assert Path("once").exists()


def test_native_code_is_not_shared_between_processors(compilations, monkeypatch):
    Path("flags").write_text("-mtune=native")
    for cpu in ("one", "another", "one"):
        monkeypatch.setattr(_toolchain, "_this_cpu", lambda cpu=cpu: [cpu])
        assert value() == value(extra_cflags="@flags") == 1
    assert compilations() == 3


def test_moved_cache_and_project_rebuild_nothing(project, tmp_path, monkeypatch):
    compilations = wrap_compiler(tmp_path, monkeypatch)
    (project / "inc").mkdir()
    (project / "inc/m.h").write_text("#define M 5\n")
    Path("n.h").write_text("#include <m.h>\n#define N M\n")

    def value_in(folder):
        use_cache(folder / "cache", monkeypatch)
        return cpp.load("k", sources=folder / "k.c", extra_cflags=[f"-I{folder}/inc"]).value()

    assert value_in(project) == 5
    copy = shutil.copytree(project, tmp_path / "copy")
    assert (value_in(copy), compilations()) == (5, 1)
    (copy / "inc/m.h").write_text("#define M 6\n")
    assert (value_in(copy), value_in(project)) == (6, 5)


def test_other_path_to_the_same_files_rebuilds_nothing(project, compilations, tmp_path):
    (tmp_path / "link").symlink_to(project)
    folders = [project, tmp_path / "link", project / ".." / project.name]
    built = {cpp.build("k", sources=f / "k.c", extra_include_paths=f) for f in folders}
    assert (len(built), compilations()) == (1, 1)


def test_code_that_knows_its_path_is_rebuilt_in_a_copy(project, tmp_path):
    Path("n.h").write_text("#define N sizeof(__FILE__) - 1\n")
    for folder in (project, shutil.copytree(project, tmp_path / "a longer name")):
        assert cpp.load("k", sources=folder / "k.c").value() == len(str(folder / "k.c"))


def test_warm_cache_needs_no_compiler_and_says_when_it_is_stale(project, tmp_path, monkeypatch):
    (tmp_path / "system").mkdir()
    (tmp_path / "system/m.h").write_text("#define N 8\n")
    Path("n.h").write_text("#include <m.h>\n")
    monkeypatch.setenv("CPATH", str(tmp_path / "system"))
    inline = {"cpp_sources": f'extern "C" {{{VALUE % 9}}}', "embed_cubin": {"image": b"x"}}
    assert (value(), cpp.load_inline("k", **inline).value()) == (8, 9)

    shutil.rmtree(tmp_path / "system")
    use_cache(shutil.move(project / "cache", tmp_path / "moved"), monkeypatch)
    for variable in ("CPATH", "CC", "CXX"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    before = sorted(tmp_path.rglob("*"))
    assert (value(), cpp.load_inline("k", **inline).value()) == (8, 9)
    assert sorted(tmp_path.rglob("*")) == before
    with pytest.raises(RuntimeError, match=r"Cannot find the C compiler.*none of these sources"):
        value(extra_cflags="-DOTHER")
    Path("n.h").write_text("#define N 2\n")
    with pytest.raises(RuntimeError, match=r"Cannot find the C compiler.*n\.h has changed"):
        value()


def test_cache_follows_xdg_cache_home(project, monkeypatch):
    monkeypatch.delenv("TVM_FFI_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(project / "xdg"))
    assert cpp.build("k", sources="k.c").startswith(f"{project}/xdg/tvm-ffi/")


def age(folder):
    for entry in folder.glob("*/*"):
        os.utime(entry, (entry.stat().st_mtime - 100,) * 2)


def test_size_limit_evicts_what_was_unused_for_longest(project, compilations, monkeypatch):
    def size():
        return sum(path.stat().st_size for path in folder.glob("*/**/*") if path.is_file())

    folder = project / "cache"
    assert value() == 1
    limit = 4 * size()
    monkeypatch.setenv("TVM_FFI_CACHE_SIZE", f"{limit / 1024} kB")
    for n in range(8):
        age(folder)
        assert value() == 1
        cpp.build(f"k{n}", sources="k.c")
        assert size() <= limit
    assert compilations() == 9
    assert not list(folder.glob("k0_*"))
    monkeypatch.setenv("TVM_FFI_CACHE_SIZE", "lots")
    with pytest.raises(ValueError, match="TVM_FFI_CACHE_SIZE is 'lots'"):
        cpp.build("new", sources="k.c")


def test_command_lists_and_clears_only_what_is_ours(project, capsys):
    def run(*words):
        cache.main(words)
        return capsys.readouterr().out

    built = {name: Path(cpp.build(name, sources="k.c")) for name in ("first_one", "second")}
    foreign = project / "cache/other_0123456789abcdef/0123456789abcdef.json"
    foreign.parent.mkdir()
    foreign.write_text('["a result"]')
    assert re.fullmatch(r".* MB  second\n.* MB  first_one\n.* MB in .*limit 5,120 MB\)\n", run())
    run("clear", "first_one")
    assert [path.exists() for path in built.values()] == [False, True]
    with pytest.raises(SystemExit, match="1"):
        run("clear", "first_one")
    # As release 0.1.14 named it.
    built["second"].parents[1].rename(project / "cache/second_0123456789abcdef")
    run("clear")
    assert list((project / "cache").glob("*/*")) == [foreign]
    cpp.build("own", sources="k.c", build_directory="out")
    assert "own" in run("--build-directory", "out")
    assert value() == 1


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


@pytest.mark.parametrize("pattern", ["*.json", "*.so", "*.o", ".tether-bytes"])
@pytest.mark.parametrize("damage", ["cut", "zeroed", "other"])
def test_damaged_cache_is_rebuilt(pattern, damage, project):
    cpp.build("k", sources="k.c")
    for path in (project / "cache").rglob(pattern):
        data = path.read_bytes()
        path.write_bytes({"cut": data[:20], "zeroed": bytes(len(data)), "other": b"[1, 2]"}[damage])
    assert value(extra_ldflags=None if pattern in ("*.json", "*.so") else "-s") == 1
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
