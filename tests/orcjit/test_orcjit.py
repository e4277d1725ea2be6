"""Object files run as modules, and their code is mapped for just as long as it is needed."""

import ctypes
import functools
import gc
import os
import platform
import shutil
import struct
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tvm_ffi
from support.native import PACKAGE, ROOT, TESTS, build_library, include_flags, run_tool
from support.process import run_python
from tvm_ffi import orcjit
from tvm_ffi.orcjit._elf import THREAD_STATE_GETTERS

pytest.importorskip("llvmlite")

BUILDS = {
    "gcc": ("g++", "tether", "-O2", "-fPIC"),
    "gcc-debug": ("g++", "tether", "-O0", "-g", "-fPIC"),
    "gcc-pie": ("g++", "tether", "-O0", "-fPIE"),
    "clang": ("clang++", "tether", "-O1", "-fPIC"),
    "reference-headers": ("g++", "reference", "-O0", "-fPIC"),
}
ANSWER = """
#include <tvm/ffi/c_api.h>
int __tvm_ffi_answer(void* self, const TVMFFIAny* args, int32_t count, TVMFFIAny* result) {
  result->type_index = kTVMFFIInt;
  result->v_int64 = %s;
  return 0;
}
"""
libc = ctypes.CDLL(None)
libc.getenv.restype = ctypes.c_char_p


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    @functools.cache
    def compile_file(name, build="gcc"):
        compiler, headers, *flags = BUILDS[build]
        if not shutil.which(compiler):
            pytest.skip(f"{compiler} is not installed")
        flags += ["-x", "c"] if name.endswith(".c") else ["-std=c++17"]
        product = tmp_path_factory.mktemp("a b") / "k.o"
        source = TESTS / "orcjit" / name
        run_tool([compiler, *flags, *include_flags(headers), "-c", source, "-o", product])
        return product

    return compile_file


@pytest.fixture(params=["gcc", "gcc-debug", "clang", "reference-headers"])
def cpp_object(request, compiled):
    return compiled("object_kernel.cc", request.param)


@pytest.fixture(params=["gcc", "gcc-pie", "clang"])
def c_object(request, compiled):
    return compiled("object_kernel.c", request.param)


@pytest.fixture
def c_text(tmp_path):
    def compile_text(text, *flags, name="k.o"):
        source = tmp_path / "k.c"
        source.write_text(text)
        include = f"-I{PACKAGE / 'include'}"
        run_tool(["gcc", "-fPIC", include, *flags, "-c", source, "-o", tmp_path / name])
        return tmp_path / name

    return compile_text


@pytest.fixture
def destroyed():
    gc.collect()
    events = []
    tvm_ffi.register_global_func("object_test.destroyed", lambda: events.append("destroyed"))
    yield events
    tvm_ffi.remove_global_func("object_test.destroyed")


def is_mapped(address):
    with open("/proc/self/maps") as maps:
        spans = [line.split()[0].split("-") for line in maps if "x" in line.split()[1]]
    return any(int(start, 16) <= address < int(end, 16) for start, end in spans)


def test_c_object_is_an_ordinary_module(c_object):
    module = tvm_ffi.load_module(c_object)
    assert isinstance(module, tvm_ffi.Module)
    assert (module.count(), module.count(), module.cube_root(27)) == (1, 2, 3)
    assert module.has_optional() == 0
    assert not module.implements_function("missing")
    assert not module.implements_function("_library_ctx")


def test_every_load_has_its_own_variables(compiled):
    path = compiled("object_kernel.c")
    forms = [path, str(path), path.read_bytes(), bytearray(path.read_bytes()), [path]]
    assert [orcjit.load(form).count() for form in forms] == [1] * 5


def test_context_symbols_and_imports_work(c_object):
    core = ctypes.CDLL(tvm_ffi.libinfo.find_libtvm_ffi())
    assert core.TVMFFIEnvModRegisterContextSymbol(b"object_test_context", ctypes.c_void_p(77)) == 0
    module = orcjit.load(c_object)
    assert module.context() == 77
    with pytest.raises(RuntimeError, match="value"):
        module.call_import()
    module.import_module(tvm_ffi.load_module(build_library("libs/library.c", flags=["-DVALUE=1"])))
    assert module.call_import() == 1


def test_initialisers_and_finalisers_run_in_order(c_object, monkeypatch):
    gc.collect()
    monkeypatch.setenv("OBJECT_TRACE", "")
    module = orcjit.load(c_object)
    assert libc.getenv(b"OBJECT_TRACE").split() == [b"first", b"second", b"last"]
    del module
    assert libc.getenv(b"OBJECT_TRACE").split()[3:] == [b"~last", b"~first", b"atexit"]


def test_metadata_and_docs_are_those_of_a_shared_library(compiled):
    module = orcjit.load(compiled("object_kernel.cc"))
    assert module.get_function_doc("square") == "The square of i."
    assert module.get_function_metadata("square")["arg_names"] == ["i"]
    assert (module.square(), module.square(i=5)) == (9, 25)
    assert "square" in dir(module)


def test_exceptions_cross_object_code(cpp_object):
    module = orcjit.load(cpp_object)
    with pytest.raises(ValueError, match="negative: -1"):
        module.square(-1)
    with pytest.raises((IndexError, RuntimeError), match="_M_range_check"):
        module.square(100)
    with pytest.raises((MemoryError, RuntimeError), match=r"bad_alloc|memory"):
        module.reserve(2**60)
    assert module.attempt(lambda: module.square(-1)) == "ValueError"
    assert module.square(7) == 49


def test_dropping_the_module_runs_destructors_and_unmaps(cpp_object, destroyed):
    module = orcjit.load(cpp_object)
    address = module.address()
    assert is_mapped(address)
    assert destroyed == []
    del module
    assert destroyed == ["destroyed"]
    assert not is_mapped(address)


def test_load_module_releases_the_code_too(compiled):
    address = tvm_ffi.load_module(compiled("object_kernel.c")).address()
    assert not is_mapped(address)


@pytest.mark.parametrize(
    ("make", "use", "expected"),
    [
        (lambda m: m.square, lambda f: f(4), 16),
        (lambda m: m.closure(5), lambda f: f(), 25),
        (lambda m: tvm_ffi.Array([m.chain(3)]), len, 1),
        (lambda m: np.from_dlpack(m.zeros(4)), lambda a: a.tolist(), [0, 0, 0, 0]),
    ],
    ids=["function", "closure", "object", "tensor"],
)
def test_what_the_code_made_keeps_it_mapped(make, use, expected, cpp_object, destroyed):
    module = orcjit.load(cpp_object)
    address, value = module.address(), make(module)
    del module
    gc.collect()
    assert is_mapped(address)
    assert destroyed == []
    assert use(value) == expected
    del value
    gc.collect()
    assert destroyed == ["destroyed"]
    assert not is_mapped(address)


def test_c_closure_keeps_the_code_mapped(c_object):
    module = orcjit.load(c_object)
    address, counter = module.address(), module.counter()
    del module
    gc.collect()
    assert (counter(), counter()) == (1, 2)
    del counter
    gc.collect()
    assert not is_mapped(address)


@pytest.mark.parametrize("size", [3, 100])
def test_dict_that_the_code_grew_outlives_it(size, cpp_object):
    module, grown = orcjit.load(cpp_object), tvm_ffi.Dict()
    address = module.address()
    module.fill(grown, size)
    del module
    gc.collect()
    for i in range(size, 1000):
        grown[i] = i
    assert sum(grown.values()) == 499500
    del grown
    gc.collect()
    assert not is_mapped(address)


def test_long_chain_is_freed_after_its_module(compiled):
    chain = orcjit.load(compiled("object_kernel.cc")).chain(100_000)
    assert isinstance(chain, tvm_ffi.Object)
    del chain


def test_object_freed_on_another_thread_releases_the_code(compiled):
    module = orcjit.load(compiled("object_kernel.cc"))
    address, held = module.address(), [module.chain(2)]
    del module
    thread = threading.Thread(target=held.clear)
    thread.start()
    thread.join()
    deadline = time.monotonic() + 10
    while is_mapped(address) and time.monotonic() < deadline:
        time.sleep(0.3)
        gc.collect()
    assert not is_mapped(address)


def test_threads_load_throw_and_drop_at_once(compiled):
    data = compiled("object_kernel.cc").read_bytes()

    def work(i):
        module = orcjit.load(data)
        with pytest.raises(ValueError, match=f"negative: {-i}$"):
            module.square(-i)
        return module.closure(i)

    with ThreadPoolExecutor(4) as pool:
        assert [f() for f in pool.map(work, range(1, 25))] == [i * i for i in range(1, 25)]


@pytest.mark.parametrize("partner", ["gcc", "clang"])
def test_registered_global_lives_until_it_is_removed(partner, compiled):
    objects = [compiled("object_registry.cc"), compiled("object_kernel.cc", partner)]
    address = orcjit.load(objects).address()
    gc.collect()
    assert tvm_ffi.get_global_func("object_test.fourth_power")(3) == 81
    with pytest.raises(ValueError, match="negative"):
        tvm_ffi.get_global_func("object_test.fourth_power")(-3)
    with pytest.raises(RuntimeError, match=r"object_test\.fourth_power"):
        orcjit.load(*objects)
    assert tvm_ffi.get_global_func("object_test.fourth_power")(2) == 16
    tvm_ffi.remove_global_func("object_test.fourth_power")
    gc.collect()
    assert not is_mapped(address)


def test_code_that_registers_a_class_stays_for_good(compiled):
    code = """
        import gc, sys, tvm_ffi
        pair = tvm_ffi.load_module(sys.argv[1]).make()
        cls = type(pair)
        del pair
        gc.collect()
        print(cls(3, 4).sum())
    """
    assert run_python(code, compiled("object_class.cc", "gcc-debug")) == "7\n"


def test_headers_put_no_thread_local_storage_into_an_object(compiled):
    headers = (PACKAGE / "include/tvm").rglob("*.h")
    assert [path.name for path in headers if "thread_local " in path.read_text()] == []
    symbols = run_tool(["readelf", "-sW", compiled("object_kernel.cc")]).decode()
    assert all(getter in symbols for getter in THREAD_STATE_GETTERS)
    assert " TLS " not in symbols


def test_object_with_the_thread_local_storage_of_earlier_headers_loads(compiled):
    module = orcjit.load(compiled("object_thread_local.cc"))
    with ThreadPoolExecutor(1) as pool:
        assert module.slot() == module.slot() != pool.submit(module.slot).result()


def test_initialiser_that_throws_fails_the_load(compiled, monkeypatch):
    monkeypatch.setenv("OBJECT_REFUSES", "1")
    with pytest.raises(RuntimeError, match="refused at load"):
        orcjit.load(compiled("object_kernel.cc"), compiled("object_registry.cc"))


def test_objects_call_each_other_and_shared_libraries(c_text, tmp_path):
    caller = c_text("int half(void); extern int rest;" + ANSWER % "half() + rest", name="caller.o")
    callee = c_text("int half(void) { return 21; } int rest = 21;", name="callee.o")
    empty = c_text("", name="empty.o")
    run_tool(["gcc", "-shared", callee, "-o", tmp_path / "libhalf.so"])
    assert orcjit.load(caller, callee.read_bytes(), empty).answer() == 42
    assert orcjit.load(caller, libraries=[tmp_path / "libhalf.so"]).answer() == 42
    with pytest.raises(RuntimeError, match=r"caller\.o.*unresolved symbols: half, rest"):
        orcjit.load(caller)
    with pytest.raises(RuntimeError, match=r"callee\.o.*defines half.*callee\.o"):
        orcjit.load(caller, callee, callee)


def test_strong_definition_beats_a_weak_one(c_text):
    weak = c_text("__attribute__((weak)) int n(void) { return 1; }" + ANSWER % "n()", name="w.o")
    strong = c_text("int n(void) { return 2; }", name="s.o")
    assert [orcjit.load(o).answer() for o in ([weak], [weak, strong], [strong, weak])] == [1, 2, 2]


@pytest.mark.parametrize(
    "flags",
    [["-fcommon"], ["-ffunction-sections", "-fdata-sections"], ["-fstack-protector-all", "-g3"]],
    ids=" ".join,
)
def test_ordinary_flags_load(flags, c_text):
    text = "int zero; _Alignas(4096) char page[9];" + ANSWER % "zero + (long)page % 4096 + 5"
    assert orcjit.load(c_text(text, *flags)).answer() == 5


@pytest.mark.parametrize(
    ("text", "flags", "reason"),
    [
        ("_Thread_local int mine;" + ANSWER % "mine", [], "thread-local variable mine"),
        (
            'static void* pick(void) { return 0; } int f(void) __attribute__((ifunc("pick")));',
            [],
            "ifunc f",
        ),
        ("_Alignas(1 << 20) char wide[1] = {1};", [], "aligns data to 1048576 bytes"),
        (ANSWER % "1", ["-flto"], "without -flto"),
        ("static int a[9];" + ANSWER % "a[count] + (long)a", ["-fno-pic", "-O2"], "-fPIC"),
        ("int f(void) { return 1; }", ["-m32"], "32-bit i386"),
    ],
    ids=["tls", "ifunc", "alignment", "lto", "no-pic", "32-bit"],
)
def test_unsupported_feature_is_named(text, flags, reason, c_text):
    if {"-m32", "-fno-pic"} & set(flags) and platform.machine() != "x86_64":
        pytest.skip("x86-64 only")
    with pytest.raises(RuntimeError, match=rf"k\.o.*{reason}"):
        orcjit.load(c_text(text, *flags))


@pytest.mark.parametrize("bits", [8, 16, 32, 64])
def test_atomic_operations_work(bits, c_text):
    """On aarch64 each of these is a call into the compiler's static library."""
    steps = f"""
    #include <stdint.h>
    static uint{bits}_t x = -4;
    static int first_wrong_step(void) {{
      uint{bits}_t seen = 1;
      if (__atomic_fetch_add(&x, 16, __ATOMIC_ACQ_REL) != (uint{bits}_t)-4) return 1;
      if (__atomic_fetch_or(&x, 6, __ATOMIC_RELAXED) != 12) return 2;
      if (__atomic_fetch_and(&x, 7, __ATOMIC_ACQUIRE) != 14) return 3;
      if (__atomic_fetch_xor(&x, 3, __ATOMIC_RELEASE) != 6) return 4;
      if (__atomic_exchange_n(&x, -9, __ATOMIC_SEQ_CST) != 5) return 5;
      if (__atomic_compare_exchange_n(&x, &seen, 7, 0, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
        return 6;
      if (!__sync_bool_compare_and_swap(&x, seen, 7)) return 7;
      return x == 7 ? 0 : 8;
    }}
    """
    other = c_text(f"{steps} int other(void) {{ return first_wrong_step(); }}", name="other.o")
    main = c_text(f"{steps} int other(void); {ANSWER % 'first_wrong_step() * 10 + other()'}")
    assert orcjit.load(main, other).answer() == 0


def test_file_that_is_no_object_is_named(c_text, tmp_path):
    data = c_text(ANSWER % "1").read_bytes()
    for content, reason in {
        b"": "not an ELF object",
        b"int main() {}": "not an ELF object",
        b"!<arch>\n": "archive",
        data[:18] + struct.pack("<H", 243) + data[20:]: "for 64-bit riscv",
        build_library("libs/library.c", flags=["-DVALUE=1"]).read_bytes(): "already linked",
    }.items():
        (tmp_path / "bad.o").write_bytes(content)
        with pytest.raises(RuntimeError, match=rf"bad\.o.*{reason}"):
            tvm_ffi.load_module(tmp_path / "bad.o")
    for length in range(4, len(data), 7):
        with pytest.raises(RuntimeError, match=r"object #0.*truncated"):
            orcjit.load(data[:length])


@pytest.mark.parametrize(
    "field", [2, 18, 26, 34, 50], ids=["name", "address", "offset", "size", "align"]
)
def test_section_header_out_of_range_is_refused(field, c_text):
    data = c_text(ANSWER % "1").read_bytes()
    (table,) = struct.unpack_from("<Q", data, 40)
    # The first section is null, and the second holds the code.
    for position in (table + field, table + 64 + field):
        with pytest.raises(RuntimeError, match="damaged"):
            orcjit.load(data[:position] + b"\x65" + data[position + 1 :])


def test_wrong_arguments_are_refused(tmp_path):
    with pytest.raises(ValueError, match="at least one"):
        orcjit.load([])
    with pytest.raises(FileNotFoundError, match=r"absent\.o"):
        orcjit.load(tmp_path / "absent.o")
    with pytest.raises(TypeError, match="int"):
        orcjit.load([0])


def test_missing_extra_says_what_to_install(compiled):
    code = """
        import sys, tvm_ffi
        sys.modules["llvmlite"] = None
        try:
            tvm_ffi.load_module(sys.argv[1])
        except ImportError as error:
            print(error)
    """
    assert "tether-ffi[orcjit]" in run_python(code, compiled("object_kernel.c"))


def test_code_runs_however_far_away_it_is_mapped(compiled):
    code = """
        import ctypes, mmap, sys, tvm_ffi.orcjit
        def reserve(size):
            region = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | 0x4000)  # MAP_NORESERVE
            held.append(region)
            return ctypes.addressof(ctypes.c_char.from_buffer(region))
        held, libc = [], ctypes.cast(ctypes.CDLL(None).puts, ctypes.c_void_p).value
        tvm_ffi.orcjit.load(sys.argv[1])
        floor = min(reserve(2**30) for _ in range(5))
        for size in (2**20, 2**12):
            while reserve(size) > floor:
                pass
        module = tvm_ffi.orcjit.load(sys.argv[1:])
        print(abs(module.address() - libc) > 2**32, module.attempt(lambda: module.square(-1)))
    """
    objects = [compiled("object_kernel.cc"), compiled("object_registry.cc")]
    assert run_python(code, *objects) == "True ValueError\n"


def test_process_exits_cleanly_with_code_in_use(compiled):
    code = """
        import os, sys, tvm_ffi.orcjit
        module = tvm_ffi.orcjit.load(sys.argv[1:])
        orphan = tvm_ffi.orcjit.load(sys.argv[1]).chain(3)
        if os.fork() == 0:
            sys.exit(tvm_ffi.orcjit.load(sys.argv[1]).square(0))
        print(os.wait()[1], module.square(2))
    """
    objects = [compiled("object_kernel.cc"), compiled("object_registry.cc")]
    assert run_python(code, *objects) == "0 4\n"


@pytest.mark.parametrize(
    ("name", "use"),
    [
        ("object_kernel.c", "m.counter()()"),
        pytest.param(
            "object_kernel.cc",
            "m.attempt(lambda: m.square(-1)), m.closure(2)(), m.chain(3)",
            marks=pytest.mark.slow,
        ),
    ],
    ids=["c", "c++"],
)
def test_memory_stays_flat_over_2000_rounds(name, use, compiled):
    code = f"""
        import gc, sys, tvm_ffi.orcjit
        def rounds(count):
            for _ in range(count):
                m = tvm_ffi.orcjit.load(sys.argv[1])
                kept = {use}
            del m, kept
            gc.collect()
            return int(open("/proc/self/statm").read().split()[1])
        warm = rounds(200)
        print(rounds(2000) - warm)
    """
    grown = int(run_python(code, compiled(name))) * os.sysconf("SC_PAGESIZE")
    # The free-threaded allocator wanders by a megabyte or two. A page a round would be eight.
    assert grown < (3_000_000 if "t" in sys.abiflags else 500_000)


def test_example_finds_a_kernel():
    code = "import runpy, sys; runpy.run_path(sys.argv[1], run_name='__main__')"
    assert "fastest: unroll" in run_python(code, ROOT / "examples/orcjit/tune.py")
