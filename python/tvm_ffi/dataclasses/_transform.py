"""The marker that tells type checkers what `py_class` and `c_class` do."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from typing_extensions import dataclass_transform
else:

    def dataclass_transform(**_options):
        """Only type checkers read this marker, and Python 3.10 lacks it."""
        return lambda marked: marked


__all__ = ["dataclass_transform"]
