"""Makes the members of an enum behave as their values, without being of the values' class."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any


def _value_of(operand: Any) -> Any:
    return operand.value if isinstance(operand, LikeItsValue) else operand


def _forward(operation: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: operation(*map(_value_of, operands))


def _both_ways(operation: Callable[[Any, Any], Any]) -> tuple[Callable[[Any, Any], Any], ...]:
    return _forward(operation), lambda self, other: operation(other, self.value)


class LikeItsValue:
    """Stands for its value in comparisons, hashes and text."""

    __slots__ = ()
    if TYPE_CHECKING:
        _str_index: str
        value: Any

    __lt__, __le__ = _forward(operator.lt), _forward(operator.le)
    __gt__, __ge__ = _forward(operator.gt), _forward(operator.ge)

    def __eq__(self, other: object) -> bool:
        return bool(self.value == _value_of(other))

    def __hash__(self) -> int:
        return hash(self.value)

    def __bool__(self) -> bool:
        return bool(self.value)

    def __str__(self) -> str:
        return str(self.value)

    def __format__(self, spec: str) -> str:
        return format(self.value, spec)

    def __repr__(self) -> str:
        return f"{type(self).__name__}.{self._str_index}"


class LikeAnInt(LikeItsValue):
    """Also stands for it in arithmetic, which gives plain numbers."""

    __slots__ = ()

    def __index__(self) -> int:
        return int(self.value)

    __neg__, __pos__ = _forward(operator.neg), _forward(operator.pos)
    __abs__, __invert__, __round__ = _forward(abs), _forward(operator.invert), _forward(round)
    __add__, __radd__ = _both_ways(operator.add)
    __sub__, __rsub__ = _both_ways(operator.sub)
    __mul__, __rmul__ = _both_ways(operator.mul)
    __truediv__, __rtruediv__ = _both_ways(operator.truediv)
    __floordiv__, __rfloordiv__ = _both_ways(operator.floordiv)
    __mod__, __rmod__ = _both_ways(operator.mod)
    __divmod__, __rdivmod__ = _both_ways(divmod)
    __pow__, __rpow__ = _both_ways(pow)
    __lshift__, __rlshift__ = _both_ways(operator.lshift)
    __rshift__, __rrshift__ = _both_ways(operator.rshift)
    __and__, __rand__ = _both_ways(operator.and_)
    __or__, __ror__ = _both_ways(operator.or_)
    __xor__, __rxor__ = _both_ways(operator.xor)
