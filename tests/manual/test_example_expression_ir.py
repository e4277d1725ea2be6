"""examples/expression_ir runs as its docstring says."""

from support.native import ROOT
from support.process import run_python


def test_cpp_evaluates_a_tree_with_python_nodes(tmp_path):
    printed = run_python(
        "import runpy, sys; runpy.run_path(sys.argv[1], run_name='__main__')",
        ROOT / "examples" / "expression_ir" / "run.py",
        env={"TVM_FFI_CACHE_DIR": str(tmp_path)},
        timeout=300,
    )
    assert printed.splitlines() == [
        "value: 256.0",
        'folded: ir.Add(lhs=ir.Var(name="x"), rhs=ir.Reduce(reducer=ir.Reducer.max, '
        'operands=(ir.Var(name="y"), ir.Const(value=255.0))))',
        "variables: x y",
        "loaded: True 301.0",
    ]
