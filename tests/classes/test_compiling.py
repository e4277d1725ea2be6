"""What a binding must not compile, and libraries that are built with other headers or options."""

import copy
import subprocess

import pytest

import tvm_ffi
from support.native import PACKAGE, ROOT, TESTS, build_library, run_tool
from support.process import run_python

MISTAKES = """
#include <tvm/ffi/extra/stl.h>
#include <tvm/ffi/reflection/class.h>
struct Inner {};
struct Outer {
  Inner& Get();
  const char* text;
};
TVM_FFI_DECLARE_CLASS(Inner, "t.Inner");
TVM_FFI_DECLARE_CLASS(Outer, "t.Outer");
struct Source {
  virtual std::vector<Inner*> All();
};
struct PySource : Source {
  std::vector<Inner*> All() override { TVM_FFI_OVERRIDE(Source, All, "all"); }
};
std::array<Inner*, 2> Ends(Outer& outer);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(ends, Ends);
void Define() {
  namespace refl = tvm::ffi::reflection;
  refl::Class<Outer>().def("get", &Outer::Get).def_rw("text", &Outer::text);
  refl::GlobalDef().def("t.f", [](Outer&) {}, refl::keep_alive<1, 2>());
  refl::GlobalDef().def("t.g", [](std::function<Inner*()>) {});
}
"""


def test_an_unsafe_binding_is_refused_by_name():
    command = ["c++", "-std=c++17", "-fsyntax-only", f"-I{PACKAGE / 'include'}", "-xc++", "-"]
    errors = subprocess.run(command, input=MISTAKES, capture_output=True, text=True).stderr
    reasons = ["or pointer needs a policy", "nothing would own its target", "does not have"]
    reasons += ["A callback must return", "An overridable method must return", "only a `def`"]
    for reason in reasons:
        assert any("static assertion" in line and reason in line for line in errors.splitlines())


def test_a_view_of_text_that_would_dangle_does_not_compile():
    source = """
    #include <tvm/ffi/extra/stl.h>
    #include <tvm/ffi/reflection/class.h>
    using View = std::string_view;
    struct Tagged { std::optional<View> tag; };
    TVM_FFI_DECLARE_CLASS(Tagged, "t.Tagged");
    View title;
    void Define() {
      namespace refl = tvm::ffi::reflection;
      refl::Class<Tagged>().def_rw("tag", &Tagged::tag).def_rw_static("title", &title);
      refl::GlobalDef().def("t.f", [](std::function<View()>) {});
      refl::GlobalDef().def("t.g", [](std::function<std::array<View, 2>()>) {});
      refl::GlobalDef().def("t.fine", [](std::function<std::string(View)>) { return title; });
    }
    """
    command = ["c++", "-std=c++17", "-fsyntax-only", f"-I{PACKAGE / 'include'}", "-xc++", "-"]
    errors = subprocess.run(command, input=source, capture_output=True, text=True).stderr
    assert errors.count("error: ") == 4
    assert errors.count("static assertion failed: A callback must return") == 2
    assert errors.count("nothing would own its target") >= 2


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


@pytest.mark.slow
def test_a_library_with_later_records_is_refused(tmp_path):
    header = "tvm/ffi/reflection/details/member_shape.h"
    (tmp_path / header).parent.mkdir(parents=True)
    text = (PACKAGE / "include" / header).read_text()
    (tmp_path / header).write_text(text.replace("kRecordVersion = ", "kRecordVersion = 1 + "))
    library = tmp_path / "later.so"
    command = ["c++", "-std=c++17", "-fPIC", "-shared", f"-I{tmp_path}", f"-I{PACKAGE / 'include'}"]
    run_tool([*command, TESTS / "classes/bags.cc", "-o", library])
    with pytest.raises(RuntimeError, match="at least as new as the headers"):
        tvm_ffi.load_module(library)


@pytest.mark.slow
def test_a_class_built_with_the_released_headers_can_be_subclassed(tmp_path):
    archive = run_tool(["git", "-C", ROOT, "archive", "640a583:core", "include"])
    subprocess.run(["tar", "-xC", tmp_path], input=archive, check=True)
    tvm_ffi.load_module(build_library("classes/released.cc", headers=tmp_path))
    cost = tvm_ffi.get_class("released.Cost")

    class Mine(cost):
        def of(self, n):
            return super().of(n) + 100

        def reset(self):
            self.rate = 0

    mine = Mine(rate=2)
    assert (mine.ask(5), copy.copy(mine).ask(1), cost(2).ask(5), cost(2).of()) == (110, 102, 10, 6)
    mine.ask()
    assert mine.rate == 0
    with pytest.raises(NotImplementedError, match="pure virtual"):
        cost(2).ask()


def test_the_core_offers_its_class_functions_only_for_records_that_it_can_read():
    find = tvm_ffi.get_global_func("ffi._ClassAPI")
    assert [find(*version) is None for version in [(), (1,), (2,)]] == [True, False, True]


def test_a_library_can_hold_the_gil_by_default():
    library = tvm_ffi.load_module(build_library("classes/holds_gil.cc"))
    held = tvm_ffi.get_namespace("held")
    functions = [library.usual, held.usual, held.Thing.usual]
    functions += [library.waits, held.waits, held.Thing.waits]
    assert [each.release_gil for each in functions] == [False] * 3 + [True] * 3
