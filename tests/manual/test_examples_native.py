"""The CMake package, and the examples that build on it or on tvm-ffi-config."""

import shlex
import shutil
import subprocess
import sys
import zipfile

import pytest

from support.native import PACKAGE, ROOT, build_library, run_tool
from support.process import run_python
from tvm_ffi import libinfo


@pytest.fixture(autouse=True)
def find_this_checkout(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(PACKAGE.parent))


def copy_of(example, tmp_path):
    return shutil.copytree(ROOT / "examples" / example, tmp_path / "a folder")


def configure(project):
    found = [f"-Dtvm_ffi_ROOT={libinfo.find_cmake_path()}", f"-DPython_EXECUTABLE={sys.executable}"]
    command = ["cmake", "-G", "Ninja", "-S", project, "-B", project / "build", *found]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def build(project):
    configured = configure(project)
    assert configured.returncode == 0, configured.stderr
    run_tool(["cmake", "--build", project / "build"])
    return project / "build"


def run_alone(*command):
    """Run a program with an empty environment, having checked that it does not link Python."""
    assert b"libpython" not in run_tool(["ldd", command[0]])
    done = subprocess.run(command, env={}, capture_output=True, text=True, check=False)
    return done.returncode, done.stdout + done.stderr


def test_c_program_calls_a_kernel_without_python(tmp_path):
    project = copy_of("c", tmp_path)
    config = shlex.join([sys.executable, "-m", "tvm_ffi.config"])
    run_tool(["make", "-C", project, f"CONFIG={config}"])
    assert run_alone(project / "main", project / "scale.so") == (0, "2.5 5 7.5\n")
    status, message = run_alone(project / "main", project / "absent.so")
    assert (status, message.partition(":")[0]) == (1, "RuntimeError")
    other = build_library("libs/library.c", flags=["-DVALUE=1"])
    assert run_alone(project / "main", other) == (1, f"{other} has no function scale\n")
    code = """
        import sys, numpy, tvm_ffi
        x = numpy.ones(4, "float32")
        tvm_ffi.load_module(sys.argv[1]).scale(x[::2], 3.0)
        print(x)
    """
    assert run_python(code, project / "scale.so") == "[3. 1. 3. 1.]\n"


def test_cpp_program_calls_a_kernel_without_python(tmp_path):
    built = build(copy_of("cpp", tmp_path))
    assert run_alone(built / "main", built / "libcumsum.so") == (0, "1 3 6\n")


def test_extension_builds_into_one_typed_wheel(tmp_path):
    project = copy_of("extension", tmp_path)
    options = ["--no-deps", "--no-build-isolation", "--no-index", "-Ccmake.build-type=Debug"]
    run_tool([sys.executable, "-m", "pip", "wheel", *options, "-w", tmp_path, project])
    (wheel,) = tmp_path.glob("signal_kit-0.1.0-py3-none-*.whl")
    site = tmp_path / "site"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    shutil.rmtree(project)
    files = {"__init__.py", "py.typed", "_native.py", "_native.pyi", "libsignal_kit.so"}
    assert {path.name for path in (site / "signal_kit").iterdir()} == files
    stub = (site / "signal_kit/_native.pyi").read_text()
    assert "limit: FloatLike = 1.0" in stub
    assert "class Smoother" in stub
    code = """
        import numpy, signal_kit
        x = numpy.array([4, -4, 1], "float32")
        signal_kit.clip(x, limit=2.0)
        smoother = signal_kit.Smoother(weight=0.5)
        smoother.apply(x)
        print(x.tolist(), smoother.level)
    """
    assert run_python(code, cwd=site) == "[1.0, -0.5, 0.25] 0.25\n"


def project_with(tmp_path, languages, body):
    head = f"cmake_minimum_required(VERSION 3.18)\nproject(p LANGUAGES {languages})\n"
    (tmp_path / "CMakeLists.txt").write_text(f"{head}find_package(tvm_ffi CONFIG REQUIRED)\n{body}")
    return tmp_path


def test_old_target_names_work_and_marked_stubs_are_refreshed(tmp_path):
    body = f"""
        find_package(tvm_ffi CONFIG REQUIRED)
        add_library(k SHARED "{ROOT / "tests/libs/library.c"}")
        target_compile_definitions(k PRIVATE VALUE=1 REGISTERS)
        target_link_libraries(k PRIVATE tvm_ffi_header tvm_ffi_shared)
        tvm_ffi_configure_target(k LINK_HEADER OFF LINK_SHARED OFF STUB_DIR python
                                 STUB_TARGET python)
        tvm_ffi_hide_static_linked_lib_symbols(k)
        tvm_ffi_install(k DESTINATION .)
    """
    marked = tmp_path / "python" / "api.py"
    marked.parent.mkdir()
    begin, end = "# tvm-ffi-stubgen(begin): object/ffi.Object\n", "# tvm-ffi-stubgen(end)\n"
    marked.write_text(f"{begin}stale = 1\n{end}")
    built = build(project_with(tmp_path, "C", body))
    assert b"libtvm_ffi.so" in run_tool(["ldd", built / "libk.so"])
    assert "stale" not in marked.read_text()


def test_cmake_installs_a_portable_module_that_runs_on_the_reference(tmp_path):
    body = f"""
        add_library(k SHARED "{ROOT / "tests/libs/library.c"}")
        target_compile_definitions(k PRIVATE VALUE=1)
        tvm_ffi_configure_target(k)
        tvm_ffi_add_python_module(k NAME _native DESTINATION kit PORTABLE)
    """
    built = build(project_with(tmp_path, "C", body))
    run_tool(["cmake", "--install", built, "--prefix", tmp_path / "site"])
    code = """
        import sys
        sys.modules["torch"] = None
        from kit import _native
        print(_native.value())
    """
    assert run_python(code, cwd=tmp_path / "site", reference=True) == "1\n"


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        ("tvm_ffi_configure_target(absent)", "no such target"),
        ("tvm_ffi_configure_target(k STUBDIR x)", "unknown arguments STUBDIR"),
        ("tvm_ffi_configure_target(k STUB_INIT ON)", "needs STUB_DIR"),
        ("tvm_ffi_configure_target(k STUB_DIR x STUB_PKG p)", "need STUB_INIT"),
        ("tvm_ffi_configure_target(k STUB_DIR x STUB_TARGET rust)", "can only be python"),
        ("tvm_ffi_add_python_module(k DESTINATION x)", "give NAME"),
    ],
)
def test_misused_cmake_function_says_why(call, reason, tmp_path):
    configured = configure(project_with(tmp_path, "NONE", f"add_library(k INTERFACE)\n{call}"))
    assert configured.returncode != 0
    assert reason in " ".join(configured.stderr.split())
