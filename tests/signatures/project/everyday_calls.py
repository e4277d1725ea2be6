"""This runs, so the checkers must accept it against the stub of `everyday`."""

import everyday
from typing_extensions import assert_type

assert assert_type(everyday.parse("ff", base=16), int) == 255
assert assert_type(everyday.clamp(-1), int) == 0
assert everyday.greet(None, times=None) == "you"
assert (everyday.WIDTH * everyday.HEIGHT, everyday.NORTH.upper()) == (12, "NORTH")

job = everyday.Job("build", ["a"], urgent=True)
job.done = True
assert assert_type(job.size, int) == 1 and everyday.Job("idle").steps == []
assert everyday.Span(1)._replace(stop=2) == (1, 2)
settings: everyday.Settings = {}

shelf = everyday.Shelf("ab")
shelf.limit = -1
sized: everyday.Sized = shelf
assert (shelf.limit, shelf.doubled, shelf.length()) == (0, 4, 2)
assert assert_type(everyday.Cell(float(1)).value, float) == 1
with everyday.opened(everyday.Mode.READ | everyday.Mode.WRITE) as mode:
    assert everyday.Mode.READ in mode
