"""Tether works when it is installed as users install it: in a new environment, far from here."""

import os
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest

from support.native import ROOT, build_library


class Environment:
    """A virtual environment with NumPy, and a folder to work in."""

    def __init__(self, folder):
        self.folder = folder
        self.bin = folder / "the venv" / "bin"
        subprocess.run([sys.executable, "-m", "venv", self.bin.parent], check=True)
        self.pip("install", "numpy")

    def attempt(self, *command, **variables):
        env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        system = os.path.dirname(shutil.which("c++")), os.defpath
        env["PATH"] = os.pathsep.join([str(self.bin), *system])
        env["TVM_FFI_CACHE_DIR"] = str(self.folder / "cache")
        env |= variables
        return subprocess.run(command, env=env, cwd=self.folder, capture_output=True, text=True)

    def run(self, *command, **variables):
        done = self.attempt(*command, **variables)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def pip(self, *words):
        return self.run("python", "-m", "pip", *words)

    def run_quick_start(self):
        where = self.run("python", "-c", "import tvm_ffi; print(tvm_ffi.__file__)")
        assert where.startswith(str(self.folder))
        copy = shutil.copytree(ROOT / "examples/quickstart", self.folder / "quickstart")
        assert self.run("python", copy / "demo.py")


@pytest.fixture
def user(tmp_path):
    return Environment(tmp_path)


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """The last commit, with nothing built."""
    folder = tmp_path_factory.mktemp("a checkout")
    subprocess.run(["git", "clone", "--quiet", ROOT, folder], check=True)
    return folder


@pytest.fixture(scope="module")
def dist(checkout):
    subprocess.run([sys.executable, "-m", "build", "--sdist", "--wheel", checkout], check=True)
    return checkout / "dist"


@pytest.fixture(scope="module")
def wheel(dist):
    return next(dist.glob("tether_ffi-*.whl"))


@pytest.fixture(scope="module")
def sdist(dist):
    return next(dist.glob("tether_ffi-*.tar.gz"))


def test_wheel_has_the_headers_the_cmake_package_and_the_stubs(wheel, checkout):
    def files(source, target):
        folder = checkout / source
        return {f"{target}/{p.relative_to(folder)}" for p in folder.rglob("*") if p.is_file()}

    wanted = files("core/include", "tvm_ffi/include") | files("stubs/tvm_ffi", "tvm_ffi")
    wanted |= files("core/cmake", "tvm_ffi/share/cmake/tvm_ffi") | files(
        "python/tvm_ffi", "tvm_ffi"
    )
    wanted |= {"tvm_ffi/py.typed", "tvm_ffi/lib/libtvm_ffi.so", "tvm_ffi/lib/libtvm_ffi_compat.so"}
    with zipfile.ZipFile(wheel) as archive:
        found = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert wanted - found == set()
    assert [name.partition(".")[0] for name in found - wanted] == ["tvm_ffi/core"]


def test_sdist_has_nothing_built(sdist):
    with tarfile.open(sdist) as archive:
        names = archive.getnames()
    assert [name for name in names if name.endswith((".so", ".o")) or "/build/" in name] == []


def test_quick_start_runs_from_the_wheel(user, wheel):
    user.pip("install", wheel)
    user.run_quick_start()
    assert user.run("tvm-ffi-config", "--cmakedir").startswith(str(user.folder))


def test_quick_start_runs_from_the_sdist(user, sdist):
    user.pip("install", "--no-cache-dir", sdist)
    user.run_quick_start()


def test_quick_start_runs_from_a_git_url(user, checkout):
    user.pip("install", "--no-cache-dir", f"git+{checkout.as_uri()}")
    user.run_quick_start()


def test_wheel_loads_a_prebuilt_kernel_with_no_compiler_in_reach(user, wheel):
    user.pip("install", wheel)
    shutil.copy(build_library("libs/library.c", flags=["-DVALUE=1"]), user.folder / "libk.so")
    bare = {"PATH": str(user.bin), "CC": "absent", "CXX": "absent"}
    user.run("tvm-ffi-stubgen", "--library", "libk.so", "-o", ".", **bare)
    assert user.run("python", "-c", "import k; print(k.value())", **bare) == "1\n"


def test_example_extension_builds_in_isolation_and_type_checks(user, wheel, checkout):
    house = user.folder / "wheels"
    user.pip("download", "--dest", house, wheel, "scikit-build-core", "cmake")
    user.pip("install", "--no-index", "--find-links", house, checkout / "examples/extension")
    (user.folder / "use.py").write_text("import signal_kit\nsignal_kit.Smoother('heavy')\n")
    assert "TypeError" in user.attempt("python", "use.py").stderr
    user.pip("install", "mypy")
    assert 'incompatible type "str"' in user.attempt("mypy", "use.py").stdout


def test_switching_as_documented_keeps_the_reference_away(user, wheel, checkout):
    code = "import tvm_ffi; print(hasattr(tvm_ffi, 'torch_op'))"
    user.pip("install", wheel)
    user.pip("install", "apache-tvm-ffi")
    assert "uninstall -y apache-tvm-ffi tether-ffi" in user.attempt("python", "-c", code).stderr
    user.pip("uninstall", "-y", "apache-tvm-ffi", "tether-ffi")
    user.pip("install", wheel, checkout / "placeholder")
    user.pip("install", "apache-tvm-ffi[cpp]>=0.1.11,<0.2")
    user.pip("check")
    assert user.run("python", "-c", code) == "True\n"
    assert ".py" not in user.pip("show", "--files", "apache-tvm-ffi").partition("Files:")[2]
