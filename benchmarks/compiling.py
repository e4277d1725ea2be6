"""How long a class library's binding takes to compile at -O2, beside nanobind's.

nanobind's runtime, which each of its projects also compiles, is not counted.
"""

import os
import resource
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import nanobind

import contenders

ROUNDS, TARGET, CLASSES = 3, 2, 12
COMPILE = [os.environ.get("CXX", "c++"), "-std=c++17", "-O2", "-DNDEBUG", "-fPIC"]
COMPILE += ["-fvisibility=hidden", "-c", "-o", os.devnull]
OURS = [f"-I{contenders.package_folder('tether')}/tvm_ffi/include"]
THEIRS = [f"-I{nanobind.include_dir()}", f"-I{sysconfig.get_path('include')}"]
EXAMPLE = contenders.ROOT / "examples" / "tinyxml2"

# "@" stands for a class's name.
STRUCT = """struct @ %s {
  @(int64_t count, double scale);
  int64_t Size() const;
  double Scaled(double by) const;
  bool Has(const std::string& name) const;
  std::string Name() const;
  void Rename(const std::string& name);
  void Resize(int64_t count, bool keep);
  void Merge(const @* other);
  int64_t count;
  double scale;
  %s
};"""
MEMBERS = """.def(ns::init<int64_t, double>(), ns::arg("count"), ns::arg("scale") = 1.0)
  .def_rw("count", &@::count).def_ro("scale", &@::scale).def_prop_ro("size", &@::Size)
  .def("scaled", &@::Scaled, ns::arg("by"), "Its scale, times another.")
  .def("has", &@::Has, ns::arg("name")).def("name", &@::Name).def("rename", &@::Rename)
  .def("resize", &@::Resize, ns::arg("count"), ns::arg("keep") = true).def("merge", &@::Merge);"""
PLAIN = STRUCT % ("", "")
OBJECT = STRUCT % (
    ": tvm::ffi::Object",
    'static constexpr bool _type_mutable = true; TVM_FFI_DECLARE_OBJECT_INFO("m.@", @, Object);',
)
INIT = "namespace ns = tvm::ffi::reflection; TVM_FFI_STATIC_INIT_BLOCK()"
# The headers, each class's declaration, what opens the function, and what opens a class in it.
BINDINGS = {
    "Class": (
        ["tvm/ffi/reflection/class.h"],
        PLAIN + 'TVM_FFI_DECLARE_CLASS(@, "m.@");',
        INIT,
        "ns::Class<@>()",
    ),
    "ObjectDef": (["tvm/ffi/reflection/registry.h"], OBJECT, INIT, "ns::ObjectDef<@>()"),
    "nanobind": (
        ["nanobind/nanobind.h", "nanobind/stl/string.h"],
        PLAIN,
        "namespace ns = nanobind; NB_MODULE(m, m)",
        'ns::class_<@>(m, "@")',
    ),
}


def write_binding(kind, folder):
    def for_each_class(text):
        return [text.replace("@", f"Thing{number}") for number in range(CLASSES)]

    headers, declaration, function, opening = BINDINGS[kind]
    lines = [f"#include <{header}>" for header in headers] + for_each_class(declaration)
    lines += [function, "{", *for_each_class(opening + MEMBERS), "}"]
    path = Path(folder, f"{kind}.cc")
    path.write_text("\n".join(lines))
    return path


def processor_seconds(source, includes):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        [*COMPILE, *includes, source], check=True, env={**os.environ, "CCACHE_DISABLE": "1"}
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def row(label, our_source, their_source):
    sides = (our_source, OURS), (their_source, THEIRS)
    rounds = [[processor_seconds(*side) for side in sides] for _ in range(ROUNDS)]
    ours, theirs = map(min, zip(*rounds, strict=True))
    missed = ", **missed**" if ours / theirs > TARGET else ""
    print(f"| {label} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} | {TARGET}{missed} |")


def main():
    print("| Compiling a binding, s | Tether | nanobind | Ratio | Target |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        theirs = write_binding("nanobind", folder)
        for kind in ("Class", "ObjectDef"):
            row(
                f"{CLASSES} classes of 10 members, by `{kind}`", write_binding(kind, folder), theirs
            )
    probe = [*COMPILE[:1], "-E", EXAMPLE / "checked.h"]
    if subprocess.run(probe, capture_output=True, check=False).returncode == 0:
        row("examples/tinyxml2", EXAMPLE / "with_tether.cc", EXAMPLE / "with_nanobind.cc")
    else:
        print("| examples/tinyxml2 | tinyxml2 is not installed | | | |")


if __name__ == "__main__":
    main()
