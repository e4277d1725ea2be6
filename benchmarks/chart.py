"""Draws each operation's cost relative to nanobind's, as an SVG file."""

import math
from html import escape
from pathlib import Path

LEFT, WIDTH, STEP, TOP = 250, 480, 20, 50
LEAST, MOST = 1 / 64, 64
MARKS = {"tether": ("Tether", "#0b6bcb"), "reference": ("Apache TVM FFI", "#c9700a")}


def _x(ratio):
    return LEFT + WIDTH * math.log(min(max(ratio, LEAST), MOST) / LEAST, MOST / LEAST)


def draw(path, times_by_label):
    rows = {label: times for label, times in times_by_label.items() if "nanobind" in times}
    bottom = TOP + STEP * len(rows)
    parts = ['<rect width="100%" height="100%" fill="white"/>']
    for power in range(-6, 7, 2):
        x, label = _x(2**power), f"1/{2**-power}" if power < 0 else 2**power
        colour = "#ddd" if power else "#333"
        parts.append(f'<path d="M{x:.0f} {TOP - 12}V{bottom - 8}" stroke="{colour}"/>')
        parts.append(f'<text x="{x:.0f}" y="{bottom + 8}" text-anchor="middle">{label}</text>')
    caption = "Time relative to nanobind (left is faster)"
    parts.append(f'<text x="{_x(1):.0f}" y="{bottom + 28}" text-anchor="middle">{caption}</text>')
    for place, (name, colour) in enumerate(MARKS.values()):
        x = LEFT + 140 + 90 * place
        parts.append(f'<circle cx="{x}" cy="16" r="5" fill="{colour}"/>')
        parts.append(f'<text x="{x + 10}" y="20">{name}</text>')
    for place, (label, times) in enumerate(rows.items()):
        y = TOP + STEP * place
        parts.append(f'<text x="{LEFT - 14}" y="{y + 4}" text-anchor="end">{escape(label)}</text>')
        for name in MARKS.keys() & times.keys():
            x = _x(times[name] / times["nanobind"])
            parts.append(f'<circle cx="{x:.0f}" cy="{y}" r="5" fill="{MARKS[name][1]}"/>')
    size = f'width="{LEFT + WIDTH + 30}" height="{bottom + 40}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    Path(path).write_text("\n".join([head, *parts, "</svg>", ""]))
