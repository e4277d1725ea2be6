"""Classes as notebooks use them: defined again, reloaded, sent to workers, and many at once."""

import contextlib
import dataclasses
import gc
import importlib
import inspect
import sys
import textwrap
import weakref

import pytest

from support.process import run_python
from support.samples import load_objects
from tvm_ffi import Object
from tvm_ffi.dataclasses import _py_class, py_class

MODULE = """
from tvm_ffi.dataclasses import Enum, Object, entry, field, py_class

@py_class
class Item(Object):
    price: float
    shelf: "Shelf | None" = None
    tags: list[int] = field(default_factory=lambda: [{n}])

    def cost(self):
        return self.price * {n}

    def __ffi_repr__(self, fn):
        return "item {n}"

@py_class
class Book(Item):
    pages: int = 0

@py_class
class Shelf(Object):
    pass

class Size(Enum, type_key="reloaded.Size"):
    width: int
    small = entry(width={n})

    def twice(self):
        return self.width * 2 + {n}
"""


@pytest.fixture
def reload_as(tmp_path, monkeypatch):
    """Imports a text, and then reloads it as IPython's `%autoreload` does."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    before = []

    def load(text):
        (tmp_path / "reloaded.py").write_text(text)
        if (module := sys.modules.get("reloaded")) is None:
            return importlib.import_module("reloaded")
        before.extend((name, getattr(module, name)) for name in ("Item", "Book", "Shelf", "Size"))
        importlib.reload(module)
        for name, old in before:
            new = getattr(module, name)
            for member in {*vars(old), *vars(new)}:
                was, now = getattr(old, member, None), getattr(new, member)
                with contextlib.suppress(AttributeError, TypeError, ValueError):
                    if inspect.isfunction(was) and inspect.isfunction(now):
                        was.__code__, was.__defaults__ = now.__code__, now.__defaults__
                    elif (was == now) is not True:
                        setattr(old, member, now)
            for each in gc.get_referrers(old):
                if type(each) is old:
                    object.__setattr__(each, "__class__", new)
        return module

    yield load
    del sys.modules["reloaded"]


def test_instances_survive_a_reload_that_edits_code(reload_as):
    module = reload_as(MODULE.format(n=1))
    old_item, book, small = module.Item, module.Book(2, module.Shelf(), pages=7), module.Size.small
    reload_as(MODULE.format(n=5))
    reload_as(MODULE.format(n=10))
    assert (book.cost(), book.pages, book.tags) == (20, 7, [1])
    assert isinstance(book, module.Item) and not isinstance(book, module.Shelf)
    assert repr(old_item(1)) == "item 10"
    assert module.Item(1, book.shelf).tags == old_item(1).tags == [10]
    assert small is module.Size.small and small.twice() == 30


def test_instances_keep_their_fields_through_a_reload_that_adds_some(reload_as):
    text = MODULE.format(n=1)
    module = reload_as(text)
    book, small = module.Book(2, pages=7), module.Size.small
    text = text.replace("    pages:", "    isbn: str = ''\n    pages:")
    reload_as(text.replace("    small =", "    big = entry(width=9)\n    small ="))
    book.pages += 1
    assert (book.pages, book.cost(), small.twice(), module.Size.big.twice()) == (8, 2, 3, 19)
    with pytest.raises(AttributeError, match=r"made without the field `reloaded\.Book\.isbn`"):
        _ = book.isbn
    assert type(book)(1, isbn="0-1").isbn == "0-1"


def test_a_changed_layout_is_a_new_type():
    def define(annotation):
        return py_class(type("Changing", (Object,), {"__annotations__": {"x": annotation}}))

    first = define(int)(1)
    second = define(str)("one")
    assert (first.x, second.x) == (1, "one")
    assert first.__tvm_ffi_type_info__ is not second.__tvm_ffi_type_info__


def test_defining_a_class_again_and_again_keeps_nothing():
    def define():
        @py_class
        class Again(Object):
            x: int = 0
            next: "Again | None" = None

        return weakref.ref(Again), Again.__tvm_ffi_type_info__.type_index

    classes, indices = zip(*(define() for _ in range(100)), strict=True)
    gc.collect()
    assert len(set(indices)) == 1
    if getattr(sys, "_is_gil_enabled", lambda: True)():
        assert sum(each() is not None for each in classes) <= 4


def test_waiting_classes_are_retried_a_bounded_number_of_times(monkeypatch):
    count, tries = 200, []
    notice = _py_class.Definition.notice
    monkeypatch.setattr(_py_class.Definition, "notice", lambda *a: tries.append(notice(*a)))
    source = [f"@py_class\nclass Waits{i}(Object):\n x: 'Comes{i}'" for i in range(count)]
    source += [f"@py_class\nclass Comes{i}(Object): pass" for i in range(count)]
    names = {"py_class": py_class, "Object": Object, "__name__": "many"}
    exec("\n".join(source), names)
    assert all(_py_class.WAITING not in vars(names[f"Waits{i}"]) for i in range(count))
    assert len(tries) <= 20 * count


def test_isinstance_asks_no_subclasses_until_one_is_virtual():
    run_python("""
        import abc
        from tvm_ffi import Object

        classes = [type(f"C{i}", (Object,), {}) for i in range(20)]
        assert not any(isinstance(1, cls) or issubclass(int, cls) for cls in (Object, *classes))
        assert not any(abc._get_dump(cls)[2] for cls in classes)
        classes[0].register(int)
        assert isinstance(1, classes[0]) and issubclass(int, Object)
    """)


def test_a_standard_dataclass_constructs_its_base_in_post_init():
    @dataclasses.dataclass
    class Square(load_objects().Pair):
        side: int

        def __post_init__(self):
            super().__init__(self.side, self.side)

    assert Square(3).a == 3


@pytest.mark.parametrize("decorate", [lambda cls: cls, dataclasses.dataclass])
def test_post_init_runs_though_a_written_init_could_call_it(decorate):
    @decorate
    class Chain(load_objects().Pair):
        def __init__(self, length, again=False):
            super().__init__(length, 0)
            if again:
                self.__post_init__()

        def __post_init__(self):
            self.runs = getattr(self, "runs", 0) + 1
            self.rest = Chain(self.a - 1) if self.a else None

    chain = Chain(1)
    assert (chain.runs, chain.rest.runs) == (1, 1)


NOTEBOOK = """
    import enum, sys, typing, cloudpickle
    from tvm_ffi.dataclasses import Enum, IntEnum, Object, entry, field, method, py_class

    class Mood(enum.IntEnum):
        GLAD = 1

    class Op(Enum, type_key="notebook.Op"):
        arity: int = 0
        add = entry(arity=2)

        def describe(self):
            return f"{self.name}/{self.arity}/{DEFAULT.name}"

    class Level(IntEnum, type_key="notebook.Level"):
        LOW = 1
        least = 1

    DEFAULT = Op.add
    Op.def_attr("cost")[Op.add] = 3

    @py_class(eq=True)
    class Node(Object):
        op: Op = Op.add
        leaves: "list[Leaf]" = field(default_factory=list)
        mood: Mood = Mood.GLAD

        @method
        def size(self) -> int:
            return 1 + len(self.leaves)

    @py_class(frozen=True)
    class Leaf(Node):
        value: int = field(default=0, converter=lambda v: int(v))

        def __ffi_repr__(self, fn):
            return f"<{self.value}>"

    Leaf.ZERO = Leaf()

    def task(node):
        assert node.op is Op.add and node.op.describe() == "add/2/add" and node.mood is Mood.GLAD
        assert Op.def_attr("cost")[node.op] == 3 and Level.least is Level(1)
        assert node.size() == 2 and repr(Leaf.ZERO) == "<0>"
        return Node(leaves=[*node.leaves, Leaf(value="7")])

    given = Node(leaves=[Leaf(value=5)])
"""


def test_cloudpickle_sends_classes_to_a_process_that_lacks_them():
    pytest.importorskip("cloudpickle")
    worker = """if 1:
        import sys, cloudpickle
        sent = sys.stdin.buffer.read()
        for _ in range(2):
            given, task = cloudpickle.loads(sent)
            made = task(given)
        sys.stdout.buffer.write(cloudpickle.dumps(made))
    """
    driver = """
        import subprocess
        sent = cloudpickle.dumps((given, task))
        answer = subprocess.check_output([sys.executable, "-c", sys.argv[1]], input=sent)
        made = cloudpickle.loads(answer)
        assert type(made) is Node and made == task(given)
        print(made.leaves)
    """
    shown = run_python(textwrap.dedent(NOTEBOOK) + textwrap.dedent(driver), worker)
    assert shown == "[<5>, <7>]\n"


@pytest.mark.slow
def test_dask_workers_get_the_classes_by_value():
    pytest.importorskip("distributed")
    driver = """
        from distributed import Client
        with Client(n_workers=1, threads_per_worker=2, dashboard_address=None) as client:
            print(client.submit(task, given).result().leaves)
    """
    assert run_python(textwrap.dedent(NOTEBOOK) + textwrap.dedent(driver)) == "[<5>, <7>]\n"
