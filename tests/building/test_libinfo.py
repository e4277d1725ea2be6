"""Finding the package's own files and a client's library; tvm-ffi-config; the conflict check."""

import ctypes
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import tvm_ffi
from support.native import PACKAGE, build_library, reference_folder
from support.process import run_python
from tvm_ffi import config, libinfo


def test_finders_name_files_that_are_there():
    assert Path(libinfo.find_include_path(), "tvm/ffi/c_api.h").is_file()
    assert Path(libinfo.find_dlpack_include_path(), "dlpack/dlpack.h").is_file()
    assert Path(libinfo.find_cmake_path(), "tvm_ffi-config.cmake").is_file()
    assert Path(libinfo.find_source_path(), "src/runtime").is_dir()
    assert Path(libinfo.find_libtvm_ffi()).samefile(PACKAGE / "lib/libtvm_ffi.so")
    assert Path(libinfo.find_cython_lib()).samefile(tvm_ffi.core.__file__)
    assert libinfo.include_paths() == [libinfo.find_python_helper_include_path()]
    with pytest.raises(RuntimeError, match="no import library"):
        libinfo.find_windows_implib()


def test_missing_file_is_named(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(libinfo, "_PACKAGE", str(tmp_path))
    with pytest.raises(RuntimeError, match=r"c_api\.h is missing"):
        libinfo.find_include_path()
    with pytest.raises(SystemExit, match="1"):
        config.main(["--libs", "--libdir"])
    printed = capsys.readouterr()
    assert (printed.out, "libtvm_ffi.so is missing" in printed.err) == ("", True)


def place_library(folder, value):
    folder.mkdir(parents=True)
    shutil.copy(build_library("libs/library.c", flags=[f"-DVALUE={value}"]), folder / "libk.so")
    return folder


def test_library_is_sought_in_the_distribution_then_extra_paths_then_the_loader_path(
    tmp_path, monkeypatch
):
    def value(*extra):
        return libinfo.load_lib_module("my-kernels", "k", extra_lib_paths=extra).value()

    with pytest.raises(RuntimeError, match=r"libk\.so in the distribution 'my-kernels'"):
        value()
    monkeypatch.setenv("LD_LIBRARY_PATH", f":/absent:{place_library(tmp_path / 'on path', 1)}")
    assert value() == 1
    extra = place_library(tmp_path / "extra", 2)
    assert value(tmp_path / "absent", extra) == 2
    site = place_library(tmp_path / "site/my_kernels", 1).parent
    (info := site / "my_kernels-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: my-kernels\nVersion: 1.0\n")
    (info / "RECORD").write_text("my_kernels/libk.so,,\n")
    monkeypatch.syspath_prepend(site)
    assert value(extra) == 1


@pytest.mark.parametrize("layout", ["copied", "linked", "without a record"])
def test_library_is_found_in_the_folder_of_its_package(layout, tmp_path, monkeypatch):
    name = "kernels" if layout == "without a record" else "my_kernels"
    site = tmp_path / "site"
    package = place_library((tmp_path if layout == "linked" else site) / name / "a/lib", 2).parents[
        1
    ]
    (package / "__init__.py").write_text("raise ImportError")
    if layout == "linked":
        site.mkdir()
        (site / name).symlink_to(package)
    if layout == "without a record":
        (info := site / "my_kernels-1.0.egg-info").mkdir()
        (info / "PKG-INFO").write_text("Name: my-kernels\nVersion: 1.0\n")
        (info / "top_level.txt").write_text("kernels\n")
    monkeypatch.syspath_prepend(site)
    assert libinfo.load_lib_module("My-Kernels", "k").value() == 2


def test_parts_of_the_search_can_be_switched_off(tmp_path, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(place_library(tmp_path / "lib", 1)))
    for target, keyword in [("k", "use_env_path"), ("tvm_ffi", "use_fallback_build_path")]:
        assert libinfo._find_library_by_basename("absent", target, **{keyword: True}).is_file()
        with pytest.raises(RuntimeError, match="Cannot find"):
            libinfo._find_library_by_basename("absent", target, **{keyword: False})


def test_the_core_is_found_under_the_name_of_the_distribution_that_tether_replaces():
    strictly = {"use_fallback_build_path": False, "use_env_path": False}
    found = libinfo._find_library_by_basename("apache-tvm-ffi", "tvm_ffi", **strictly)
    assert found.samefile(libinfo.find_libtvm_ffi())


def test_library_loads_through_ctypes(tmp_path):
    folder = place_library(tmp_path / "lib", 1)
    library = libinfo.load_lib_ctypes("absent", "k", "RTLD_LOCAL", [folder])
    assert isinstance(library, ctypes.CDLL)
    assert library["__tvm_ffi_value"]
    with pytest.raises(TypeError, match="Path"):
        libinfo.load_lib_ctypes("absent", "k", "RTLD_LOCAL", [str(folder)])


def test_resolve_and_validate_skips_loops_and_takes_a_replacement(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    paths = [tmp_path / "loop", tmp_path / "absent", tmp_path]
    assert libinfo._resolve_and_validate(paths, Path.is_dir) == str(tmp_path)
    assert libinfo._resolve_and_validate([tmp_path], lambda p: p / "x") == str(tmp_path / "x")
    assert libinfo._resolve_and_validate(paths, Path.is_file) is None


def test_config_prints_in_its_own_order(capsys):
    config.main(["--ldflags", "--libs", "--cxxflags", "--includedir"])
    include = PACKAGE / "include"
    lines = [shlex.split(line) for line in capsys.readouterr().out.splitlines()[1:]]
    assert lines == [[f"-I{include}", "-std=c++17"], ["-ltvm_ffi"], [f"-L{PACKAGE / 'lib'}"]]
    config.main([])
    assert "--cmakedir" in capsys.readouterr().out


@pytest.mark.parametrize("last", ["tether", "reference"])
def test_import_explains_a_folder_that_holds_both_packages(last, tmp_path):
    packages = [PACKAGE, reference_folder() / "tvm_ffi"]
    unneeded = shutil.ignore_patterns("include", "src", "3rdparty", "__pycache__")
    for package in packages if last == "reference" else reversed(packages):
        shutil.copytree(package, tmp_path / "tvm_ffi", ignore=unneeded, dirs_exist_ok=True)
    code = "import sys; sys.modules['torch'] = None; import tvm_ffi"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert b"ImportError: " in done.stderr
    assert b"pip uninstall -y apache-tvm-ffi tether-ffi" in done.stderr


def test_reference_further_along_the_path_is_no_conflict():
    code = "import sys; sys.path.append(sys.argv[1]); import tvm_ffi; print(tvm_ffi.__file__)"
    assert Path(run_python(code, reference_folder()).strip()).parent == PACKAGE


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="there is a GIL")
def test_import_leaves_the_gil_off(monkeypatch):
    monkeypatch.delenv("PYTHON_GIL", raising=False)
    code = "import sys, tvm_ffi.cpp, tvm_ffi.dataclasses; print(sys._is_gil_enabled())"
    assert run_python(code) == "False\n"
