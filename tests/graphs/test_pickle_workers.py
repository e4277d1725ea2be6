"""Modules and functions pickle by path or by name, and so reach other processes."""

import copy
import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import tvm_ffi
from support import graph_ir as ir
from support import stored_values
from support.native import PACKAGE, ROOT, build_library, include_flags, run_tool
from support.process import run_python
from support.samples import load_calls, load_objects


@tvm_ffi.register_global_func("pickle_tests.process_id")
def process_id():
    return os.getpid()


def pickled(value):
    return pickle.loads(pickle.dumps(value))


def relabel(node):
    node.tag += " and back"
    return node


def run_script(path, tmp_path):
    """As a file, which is what a spawned worker imports again."""
    environment = {"PYTHONPATH": str(PACKAGE.parent), "TVM_FFI_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, path]
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as executor:
        yield executor


@pytest.fixture
def library(tmp_path):
    return shutil.copy(build_library("libs/calls.cc"), tmp_path / "my calls.so")


def test_a_kernel_runs_in_a_spawned_worker(pool):
    assert pool.submit(load_calls().add, 2, 3).result() == 5
    result = pool.submit(load_calls().iota, np.zeros(3, np.float32)).result()
    assert np.asarray(result).tolist() == [0, 1, 2]


def test_a_worker_imports_the_module_that_registers_a_global(pool):
    assert pool.submit(process_id).result() == pool.submit(os.getpid).result() != os.getpid()


def test_a_graph_goes_to_a_worker_and_back(pool):
    node = stored_values.Tagged(stored_values.program(), load_calls().add)
    node.tag = "there"
    back = pool.submit(relabel, node).result()
    assert (type(back), back.tag, back.rhs(1, 2)) == (stored_values.Tagged, "there and back", 3)
    assert tvm_ffi.structural_equal(back.lhs, node.lhs)


def test_a_kernels_error_comes_back_from_a_worker(pool):
    with pytest.raises(ValueError, match="failed here"):
        pool.submit(load_calls().fail_here).result()


def test_a_module_loaded_by_a_relative_path_is_found_from_another_folder(library, monkeypatch):
    monkeypatch.chdir(library.parent)
    data = pickle.dumps(tvm_ffi.load_module(library.name))
    code = "import pickle, sys; print(pickle.loads(bytes.fromhex(sys.argv[1])).add(1, 2))"
    assert run_python(code, data.hex(), cwd=ROOT) == "3\n"


def test_a_module_that_arrives_again_is_not_loaded_again(library):
    module = tvm_ffi.load_module(library)
    assert module.add(1, 1) == 2
    assert pickled(module) is pickled(module)
    assert pickled(module.add).__name__ == "add"


def test_a_module_keeps_its_imports_and_attributes_to_itself(library):
    module = tvm_ffi.load_module(library)
    module.import_module(ir.library)
    module.note = "tuned"
    made = pickled(module)
    assert (made.note, made.get_function("adder", query_imports=True)(1)(2)) == ("tuned", 3)
    plain = pickled(tvm_ffi.load_module(library))
    assert not plain.imports and not hasattr(plain, "note")


def test_a_library_that_is_gone_is_named(library):
    data = pickle.dumps(tvm_ffi.load_module(library).add)
    library.unlink()
    with pytest.raises(FileNotFoundError, match=r"my calls\.so"):
        pickle.loads(data)


def test_an_object_file_pickles_by_path_too(tmp_path):
    pytest.importorskip("llvmlite")
    source, product = ROOT / "examples" / "orcjit" / "dot.c", tmp_path / "dot.o"
    run_tool(["cc", "-fPIC", "-DUNROLL=1", *include_flags("tether"), "-c", source, "-o", product])
    module, x = tvm_ffi.load_module(product), np.ones(3, np.float32)
    assert pickled(module.dot)(x, x) == pickled(module).dot(x, x) == 3


def test_globals_and_methods_pickle_by_name():
    pair = load_objects().Pair
    assert pickled(tvm_ffi.get_global_func("gir.twice"))(4) == 8
    assert pickled(pair.sum)(pair(1, 2)) == pickled(pair(1, 2).sum)() == 3
    assert pickled(pair.origin)().a == 0


def test_code_is_not_copied_and_a_module_without_a_file_is_not_pickled():
    for value in ir.library, ir.library.stack, tvm_ffi.system_lib():
        assert copy.copy(value) is copy.deepcopy([value])[0] is value
    with pytest.raises(TypeError, match="not loaded from a file"):
        pickle.dumps(tvm_ffi.system_lib())


def test_classes_of_the_main_script_reach_a_worker(tmp_path):
    script = tmp_path / "script.py"
    script.write_text("""
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from tvm_ffi import Object
from tvm_ffi.dataclasses import IntEnum, py_class

@py_class
class Tree(Object):
    children: "list[Leaf]"

class Size(IntEnum, type_key="script.Size"):
    large = 9

@py_class
class Leaf(Object):
    size: Size

def grow(tree):
    return Tree([*tree.children, Leaf(Size.large)])

if __name__ == "__main__":
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        tree = pool.submit(grow, Tree([Leaf(Size.large)])).result()
    print([type(leaf) is Leaf and leaf.size is Size.large for leaf in tree.children])
""")
    assert run_script(script, tmp_path) == ["[True, True]"]


def test_the_example_runs_its_kernel_on_a_process_pool_and_on_dask(tmp_path):
    pytest.importorskip("distributed")
    total = float(sum(n * n for n in range(1000)))
    printed = run_script(ROOT / "examples" / "workers" / "run.py", tmp_path)
    assert printed == [f"process pool: {total}", f"dask: {total}"]


def test_graphs_and_errors_cross_a_dask_cluster(tmp_path):
    distributed = pytest.importorskip("distributed")
    node = stored_values.Tagged(stored_values.program(), np.arange(50_000))
    node.tag = "there"
    cluster = distributed.LocalCluster(
        n_workers=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        local_directory=str(tmp_path),
    )
    with cluster, distributed.Client(cluster) as client:
        back = client.submit(relabel, node).result()
        assert back.tag == "there and back" and tvm_ffi.structural_equal(back, node)
        array = client.submit(load_calls().echo, client.scatter([node.lhs])).result()
        assert tvm_ffi.structural_equal(array, [node.lhs])
        with pytest.raises(ValueError, match="failed here"):
            client.submit(load_calls().fail_here).result()
