"""`--coverage-out`: whether the reflected fields of each type account for all its bytes.

A type whose fields do can be mirrored by a struct in another language.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from .. import core
from . import _reflect
from ._files import Change, Text

_ROOT = "ffi.Object"
# The size of TVMFFIObject, which is also aligned as a pointer is.
_HEADER_SIZE, _HEADER_ALIGNMENT = 24, 8
_Report = dict[str, Any]


def _tile(report: _Report, start: int, alignment: int) -> tuple[str | None, str]:
    """Add the gaps between the fields to the report, and give its reason and detail."""
    position, size = start, report["total_size"]
    report["own_bytes"] = [start, size]
    end: _Report = {"name": None, "offset": size, "size": 0, "alignment": alignment}
    for field in (*report["fields"], end):
        offset = field["offset"]
        if offset < position:
            what = f"the field {field['name']!r}" if field is not end else "the object's end"
            return "field-overlap", f"{what} is at byte {offset}, but {position} bytes are taken"
        if offset > position:
            is_forced = offset == position + -position % max(field["alignment"], 1)
            report["padding" if is_forced else "uncovered"].append([position, offset])
        position = offset + field["size"]
    if report["uncovered"]:
        ranges = ", ".join(f"[{low}, {high})" for low, high in report["uncovered"])
        return "uncovered-bytes", f"no reflected field has the bytes {ranges}"
    return None, f"reflected fields and their padding fill the bytes [{start}, {size})"


def _report(info: core.TypeInfo, reports: dict[str, _Report]) -> _Report:
    ancestors = [each.type_key for each in info.lineage[:0:-1]]
    report: _Report = {
        **dict.fromkeys(("verdict", "reason", "detail")),
        "parent": ancestors[-1] if ancestors else None,
        "ancestors": ancestors,
        "total_size": info.total_size or None,
        "is_final": core._lookup_type_attr(info.type_index, "__ffi_type_final__"),
        "own_bytes": None,
        "fields": [
            {key: getattr(field, key) for key in ("name", "offset", "size", "alignment")}
            for field in sorted(info.fields, key=lambda field: field.offset)
        ],
        "uncovered": [],
        "padding": [],
    }
    reason: str | None
    if not ancestors:
        report.update(total_size=_HEADER_SIZE, own_bytes=[_HEADER_SIZE, _HEADER_SIZE])
        reason, detail = None, "the C ABI defines the header"
    elif not info.total_size:
        reason, detail = "layout-unknown", "the type has not registered its size"
    elif (parent := reports[ancestors[-1]])["reason"]:
        reason, detail = "parent-opaque", f"{ancestors[-1]} is opaque: {parent['reason']}"
    else:
        alignments = (field.alignment for each in info.lineage for field in each.fields)
        reason, detail = _tile(report, parent["total_size"], max([_HEADER_ALIGNMENT, *alignments]))
    return {
        **report,
        "verdict": "opaque" if reason else "complete",
        "reason": reason,
        "detail": detail,
    }


def plan(path: Path) -> Change:
    """A JSON object with a report for each registered object type."""
    reports: dict[str, _Report] = {}
    for key in _reflect.parents_first({_ROOT, *_reflect.type_keys()}):
        reports[key] = _report(core._lookup_type_info(key), reports)
    return Change(Text.read(path), json.dumps(dict(sorted(reports.items())), indent=2) + "\n")
