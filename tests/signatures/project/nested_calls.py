"""With `--submodules`, each namespace is a module."""

import pickle

import nested
from nested.geo import TAU, Fill, Shape
from nested.geo.graph import Node
from typing_extensions import assert_type

assert assert_type(TAU, float) == 6.25
assert assert_type(nested.geo.fill_of(1), Fill) is pickle.loads(pickle.dumps(Fill.SOLID))
assert assert_type(nested.obj.Number(half=1).value, int) == 2
assert nested.geo.graph.Node is Node and nested.geo.Side is Shape.Side
assert nested.__all__ == ["LIB", "geo", "obj"]
