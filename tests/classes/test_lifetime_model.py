"""Random programs over shared_ptr, unique_ptr and views, against a model of who owns what."""

import dataclasses

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from support.geometry import load_geometry, square_class

SLOTS = st.integers(0, 3)
SCENES = st.integers(0, 1)


@dataclasses.dataclass(eq=False)
class Shape:
    kind: str
    area: float
    owner: "Scene | None" = None  # by a unique_ptr
    is_destroyed: bool = False


@dataclasses.dataclass(eq=False)
class Scene:
    shared: list = dataclasses.field(default_factory=list)
    owned: list = dataclasses.field(default_factory=list)


@dataclasses.dataclass(eq=False)
class Handle:
    """What the program knows of one wrapper."""

    shape: Shape
    view_of: Scene | None = None
    is_valid: bool = True

    @property
    def owns(self):
        return self.is_valid and self.shape.owner is None


class Program(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.geo = load_geometry("geo")
        self.before = self.geo.live()
        self.scenes = [(self.geo.Scene(), Scene()) for _ in range(2)]
        self.slots = {}

    def handles(self):
        return [handle for _, handle in self.slots.values()]

    def remember(self, slot, wrapper, shape, view_of=None):
        """A valid handle on the same shape must be the same wrapper."""
        for known, handle in self.slots.values():
            if handle.shape is shape and handle.is_valid:
                assert known is wrapper
                break
        else:
            handle = Handle(shape)
        handle.view_of = view_of
        self.slots[slot] = wrapper, handle

    def invalidate(self, scene, spared=None):
        for handle in self.handles():
            if handle.view_of is scene and handle.shape is not spared:
                handle.is_valid = False

    def holders(self):
        viewed = [handle.view_of for handle in self.handles() if handle.view_of is not None]
        return {*viewed, *(scene for _, scene in self.scenes)}

    @rule(
        slot=SLOTS,
        kind=st.sampled_from(["made", "unique", "shared", "subclass"]),
        size=st.integers(1, 9),
    )
    def make(self, slot, kind, size):
        geo = self.geo
        makers = {"made": geo.Circle, "unique": geo.unique_circle, "shared": geo.shared_ring}
        area = size**2 * (1 if kind == "subclass" else 3)
        self.remember(slot, makers.get(kind, square_class())(size), Shape(kind, area))

    @rule(slot=SLOTS)
    def drop(self, slot):
        self.slots.pop(slot, None)

    @precondition(lambda self: self.slots)
    @rule(data=st.data(), place=SCENES, unique=st.booleans())
    def give(self, data, place, unique):
        wrapper, handle = self.slots[data.draw(st.sampled_from(sorted(self.slots)))]
        (real, scene), shape = self.scenes[place], handle.shape
        give = real.own if unique else real.add
        is_shared = shape.kind == "shared" or any(shape in each.shared for each in self.holders())
        if not handle.owns or (unique and is_shared):
            with pytest.raises(ValueError if handle.is_valid else ReferenceError):
                give(wrapper)
            return
        give(wrapper)
        (scene.owned if unique else scene.shared).append(shape)
        if unique:
            shape.owner, handle.is_valid = scene, shape.kind == "subclass"

    @rule(slot=SLOTS, place=SCENES, index=st.integers(0, 2), unique=st.booleans())
    def fetch(self, slot, place, index, unique):
        real, scene = self.scenes[place]
        if unique and index < len(scene.owned):
            shape = scene.owned[index]
            self.remember(
                slot, real.owned(index), shape, None if shape.kind == "subclass" else scene
            )
        elif not unique and index < len(scene.shared):
            self.remember(slot, real.shared[index], scene.shared[index])

    @rule(slot=SLOTS, place=SCENES)
    def release(self, slot, place):
        real, scene = self.scenes[place]
        if scene.owned:
            shape = scene.owned.pop()
            shape.owner = None
            self.invalidate(scene, spared=shape)
            self.remember(slot, real.release(), shape)

    @rule(place=SCENES)
    def clear(self, place):
        real, scene = self.scenes[place]
        real.clear()
        self.invalidate(scene)
        for shape in scene.owned:
            shape.is_destroyed = True
        scene.shared, scene.owned = [], []

    @rule(place=SCENES)
    def replace_scene(self, place):
        self.scenes[place] = self.geo.Scene(), Scene()

    @invariant()
    def handles_work_or_raise_and_nothing_else_lives(self):
        holders = self.holders()
        for wrapper, handle in self.slots.values():
            shape = handle.shape
            if shape.is_destroyed or (shape.owner is not None and shape.owner not in holders):
                handle.is_valid = False
            if handle.is_valid:
                assert self.geo.maybe(wrapper) and wrapper.area() == shape.area
            else:
                with pytest.raises(ReferenceError):
                    self.geo.maybe(wrapper)
        for real, scene in self.scenes:
            assert real.total() == sum(shape.area for shape in scene.shared + scene.owned)
        shapes = {shape for scene in holders for shape in scene.shared + scene.owned}
        shapes |= {handle.shape for handle in self.handles() if handle.owns}
        # Each scene and each shape has one counted Point.
        assert self.geo.live() - self.before == len(holders) + len(shapes)

    def teardown(self):
        self.scenes, self.slots = [], {}
        assert self.geo.live() == self.before


TestProgram = Program.TestCase
TestProgram.settings = settings(
    max_examples=60, stateful_step_count=40, derandomize=True, deadline=None, database=None
)
