"""This runs, but a checker must find what it leaves out."""

import forms
import geom
from typing_extensions import assert_never


class Blob(geom.Shape):
    pass


def paint(fill: geom.Fill, status: forms.Status) -> None:
    if fill is not geom.Fill.NONE and fill is not geom.Fill.SOLID:
        assert_never(fill)  # flagged
    if status is not forms.Status.ok:
        assert_never(status)  # flagged


Blob()  # flagged
