"""A package that mixes native and Python code, as input for `--module`."""

from ._native import *  # noqa: F403
from ._native import Leaf, Node
from .util import Mode as Rounding
from .util import total

VERSION = "1.0"


def heaviest(*leaves: Leaf, default: Leaf | None = None) -> Node | None:
    """The leaf with the most weight."""
    return max(leaves, key=lambda leaf: leaf.weight, default=default)


def weigh(leaves: list[Leaf], mode: Rounding = Rounding.EXACT, bias: float = -1.0) -> float:
    return total([leaf.weight for leaf in leaves], mode) + bias
