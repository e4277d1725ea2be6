"""Properties, constants, operators, iterators, pure methods, declared enums and exceptions."""

import copy
from collections.abc import Iterator

import geom
from typing_extensions import assert_type


class Spot(geom.Point):
    pass


class Square(geom.Shape):
    def area(self) -> float:
        return 4.0


def coats(fill: geom.Fill) -> int:
    match fill:
        case geom.Fill.NONE:
            return 0
        case geom.Fill.SOLID | geom.Fill.HATCHED:
            return 1


spot = Spot(1, y=2)
spot += geom.Point.UNIT
spot.x = 3
assert isinstance(assert_type(spot, Spot), Spot)
assert assert_type(2 * spot + -spot, geom.Point) == geom.Point(3, 3) != "a point"
assert min(spot, geom.Point()).x == 0
assert_type(geom.TAU, float)
assert_type(geom.Number.BASE, int)
geom.Shape.precision = geom.Shape.precision + 1

scene = geom.Scene()
scene.add(Square())
scene.add(copy.copy(Square()))
scene.own(geom.Circle(1.0), layer=2)
scene.mark(1)
assert assert_type([mark.x for mark in scene], list[float]) == [1] and len(scene) == 1
assert list(assert_type(geom.Number(1).down(), Iterator[int])) == [2, 1]
assert assert_type(geom.kind(geom.Fill.SOLID), str) == "fill"

assert coats(geom.Circle(1).fill) == 0 and coats(geom.Fill.FULL) == 1
both: geom.Shape.Side = geom.sides(geom.Shape.Side.LEFT | geom.Side.TOP)
assert geom.Side.TOP in both and geom.level(geom.Level.HIGH) + 1 == 2
try:
    geom.fail(1)
except geom.ParseError as error:
    assert assert_type(error.line, int) == 9 and isinstance(error, geom.EndOfInput)
else:
    raise AssertionError
