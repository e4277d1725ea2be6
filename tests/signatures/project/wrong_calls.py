"""Each line after the imports raises, and a type checker must flag it."""

import forms
import geom
import kernels
import numpy as np
import plain

forms.nothing()
forms.add("1", 2)
forms.add(1.5)
forms.add()
forms.add(1, 2, 3)
forms.add(1, c=2)
forms.rank([1.0])
forms.rank(b"bytes")
forms.rank(None)
forms.rank(np.float32(1))
forms.rank(arg0=np.ones(1))
forms.axpy(np.ones(1, "f4"), np.ones(1, "f4"), "2")
forms.axpy(np.ones(1, "f4"), np.ones(1, "f4"), np.ones(1, np.float32))
forms.tensor(np.ones(1)).reshape(1)
forms.text(1)
forms.data("text")
forms.flag("yes")
forms.element(32)
forms.place(0.5)
forms.pointer("null")
forms.shape([0.5])
forms.boxed(1)
forms.list(["a"])
forms.forms_table({1: [1]})
forms.forms_table({"a": [1]})["b"] = [2]
forms.pair(("a", 1))
forms.pair((1, "a", 2))
forms.either(0.5)
forms.vector([1]).append(2)
forms.array(1.5)
forms.apply(lambda: 1.0)
forms.apply(lambda n: "text")
forms.apply(lambda n: n.upper())
forms.function(1)
forms.code(forms.Level.low)
forms.code(forms.Status.teapot)
forms.Point()
forms.Point(1, 2).y = 3
forms.Point(1, 2).x = "a"
forms.Point(1, 2).dot(forms.open())
forms.Point(1, 2).scale("a")
forms.Pixel().norm()
forms.Handle()
forms.Edge(weight=1)
forms.Edge(1, visits=1)
forms.Edge(1, 1, [], None, "int8")
plain.rank("a")
plain.Leaf(None)
plain.id_of(1)
forms.add.missing()
geom.Point().y = 1
geom.Point.UNIT = geom.Point()
geom.Shape.precision = "high"
geom.Circle(1).fill = "SOLID"
geom.Point() + 1
geom.Point() * 2
sorted([geom.Scene(), geom.Scene()])
geom.Fill.SOLID | geom.Fill.NONE
geom.sides(geom.Fill.SOLID)
geom.paint(geom.Fill.SOLID, geom.Point(), 2)
next(iter(geom.Number(1))).upper()
geom.TAU()
kernels.pairs(np.ones(2, "f4"), np.ones((1, 2), "f4"))
kernels.pairs(np.ones(2, "f4"), pairs=[[0, 0]])
kernels.pairs(np.ones(2, "f4")).numel()
