"""What a binding must not compile, and what the library-wide default for the GIL does."""

import subprocess

import pytest

import tvm_ffi
from support.native import PACKAGE, build_library
from support.process import run_python

MISTAKES = """
#include <tvm/ffi/reflection/class.h>
struct Inner {};
struct Outer {
  Inner& Get();
  const char* text;
};
TVM_FFI_DECLARE_CLASS(Inner, "t.Inner");
TVM_FFI_DECLARE_CLASS(Outer, "t.Outer");
void Define() {
  namespace refl = tvm::ffi::reflection;
  refl::Class<Outer>().def("get", &Outer::Get).def_rw("text", &Outer::text);
  refl::GlobalDef().def("t.f", [](Outer&) {}, refl::keep_alive<1, 2>());
}
"""


def test_an_unsafe_binding_is_refused_by_name():
    command = ["c++", "-std=c++17", "-fsyntax-only", f"-I{PACKAGE / 'include'}", "-xc++", "-"]
    errors = subprocess.run(command, input=MISTAKES, capture_output=True, text=True).stderr
    for reason in ("needs a policy", "nothing would own its target", "does not have"):
        assert any("static assertion" in line and reason in line for line in errors.splitlines())


@pytest.mark.slow
def test_a_binding_may_have_another_std_string_than_the_core():
    library = build_library("classes/geometry.cc", flags=["-D_GLIBCXX_USE_CXX11_ABI=0"])
    code = """
        import sys, tvm_ffi

        tvm_ffi.load_module(sys.argv[1])
        circle = tvm_ffi.get_class("geo.Circle")(1)
        print(circle.label("round"))
        try:
            circle.grow("much")
        except TypeError as error:
            print(str(error).split(":")[0])
    """
    label, refusal = run_python(code, library).splitlines()
    assert label == "a circle that is round" and "No matching overload" in refusal


def test_a_library_can_hold_the_gil_by_default():
    library = tvm_ffi.load_module(build_library("classes/holds_gil.cc"))
    held = tvm_ffi.get_namespace("held")
    functions = [library.usual, held.usual, held.Thing.usual]
    functions += [library.waits, held.waits, held.Thing.waits]
    assert [each.release_gil for each in functions] == [False] * 3 + [True] * 3
