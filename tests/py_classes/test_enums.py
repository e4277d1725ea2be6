"""Enums that Python defines, and those that it shares with C++."""

import gc
from typing import ClassVar

import numpy as np
import pytest

from support.dataclasses import copies, load_types, native
from support.native import build_library
from support.process import run_python
from tvm_ffi import Array, Map, Object, register_object
from tvm_ffi.dataclasses import Enum, IntEnum, StrEnum, asdict, auto, entry, py_class, replace
from tvm_ffi.structural import structural_equal


class Op(Enum, type_key="enums.Op"):
    arity: int = 0
    symbol: str = ""

    add = entry(2, symbol="+")
    nop = auto()
    halt: ClassVar["Op"]
    limit: ClassVar[int]
    _hidden = 3

    def __post_init__(self):
        self.title = self.name.title()


class Code(IntEnum, type_key="enums.Code"):
    retry: bool = False

    ok = 200
    busy = entry(value=503, retry=True)
    fine = 200

    @property
    def is_error(self):
        return self.value >= 400


class Colour(StrEnum, type_key="enums.Colour"):
    red = "r"
    green = entry(value="g")
    blue: ClassVar["Colour"]


def test_members_have_a_name_a_value_and_fields():
    assert [(op.name, op.value, op.arity) for op in Op] == [
        ("halt", 0, 0),
        ("add", 1, 2),
        ("nop", 2, 0),
    ]
    assert (len(Op), Op.add.title, repr(Op.add)) == (3, "Add", "enums.Op.add")
    assert list(Op.all_entries()) == list(reversed(Op))[::-1] and Op.add != Op.nop and Op.add != 1


def test_every_way_to_a_member_gives_the_same_object():
    found = [Op(1), Op("add"), Op(np.int8(1)), Op(Op.add), Op.get(1), Op["add"]]
    found += [Array([Op.add])[0], native("member", "enums.Op", "add"), *copies(Op.add)]
    assert all(each is Op.add for each in found)
    assert all(each[0] is Code.busy for each in copies(Array([Code.busy])))
    assert structural_equal(Op.add, Op(1)) and not structural_equal(Op.halt, Op.nop)


@pytest.mark.parametrize("index", [3, "sub", True, 1.0, None, 2**70, Code.ok, [1]], ids=repr)
def test_a_wrong_index_finds_nothing(index):
    assert index not in Op
    with pytest.raises(ValueError, match="not a member of Op"):
        Op(index)
    with pytest.raises(KeyError):
        Op.get(index)


def test_members_cannot_be_changed():
    with pytest.raises(AttributeError):
        Op.add.arity = 3
    with pytest.raises(AttributeError):
        Op.add.name = "plus"
    with pytest.raises(AttributeError, match="is a member"):
        Op.add = 1
    with pytest.raises(TypeError, match="only one"):
        replace(Code.ok, retry=True)

    class Tally(Enum, type_key="enums.Tally", frozen=False):
        count: int = 0
        one = auto()

    Tally.one.count += 1
    assert Tally("one").count == 1


def test_int_members_stand_for_their_values():
    assert Code.fine is Code.ok and list(Code) == [Code.ok, Code.busy]
    assert Code.ok == 200 != Code.busy and {200: "found"}[Code.ok] == "found"
    assert (str(Code.ok), f"{Code.ok:05}", repr(Code.ok), int(Code.ok)) == (
        "200",
        "00200",
        "Code.ok",
        200,
    )
    assert Code(503).retry and Code("busy").is_error and not isinstance(Code.ok, int)
    assert Map({Code.ok: 1})[Code.ok] == 1


def test_str_members_stand_for_their_values():
    assert [colour.value for colour in Colour] == ["blue", "r", "g"]
    assert Colour("r") is Colour(1) is Colour.red and Colour.red == "r"
    assert (str(Colour.red), hash(Colour.red)) == ("r", hash("r"))


def test_match_and_asdict_treat_a_member_as_one_value():
    @py_class
    class Call(Object):
        op: Op

    match Call(Op.add):
        case Call(Op.nop):
            pytest.fail("matched another member")
        case Call(Op.add) as call:
            assert asdict(call)["op"] is Op.add
        case _:
            pytest.fail("no match")


def test_a_member_can_be_called_name_value_or_get():
    class Part(Enum, type_key="enums.Part"):
        name = auto()
        value = auto()
        get = auto()

    assert [(m.name, m.value) for m in (Part.name, Part.value, Part.get)] == [
        ("name", 0),
        ("value", 1),
        ("get", 2),
    ]
    assert Part["get"] is Part.get


def test_a_base_without_a_key_shares_fields_and_methods():
    class Weighted(Enum):
        weight: int

        def doubled(self):
            return 2 * self.weight

    class Stone(Weighted, type_key="enums.Stone"):
        pebble = entry(3)

    assert Stone.pebble.doubled() == 6 and list(Weighted) == [] and Weighted


def test_attributes_are_kept_by_member():
    cost, strict = Op.def_attr("cost", default=1), Op.def_attr("cost")
    cost[Op.add] = 5
    assert (cost[Op.add], cost[Op.nop], strict[Op.add], cost.name) == (5, 1, 5, "cost")
    assert Op.add in cost and Op.nop not in cost and cost.get(Op.nop, 7) == 7
    assert Op.attr_dict["cost"][Op.add] == 5
    with pytest.raises(KeyError, match="cost"):
        strict[Op.nop]
    with pytest.raises(TypeError, match="members of Op"):
        cost[Code.ok] = 1


def define(base, key="enums.Faulty", **body):
    return type(base)("Faulty", (base,), {"__module__": __name__, **body}, type_key=key)


def bare(name):
    return {"__annotations__": {name: "ClassVar[Faulty]"}}


@pytest.mark.parametrize(
    ("error", "message", "attempt"),
    [
        (TypeError, "a needs a value of type int", lambda: define(IntEnum, a="1")),
        (TypeError, "a needs a value of type int", lambda: define(IntEnum, a=True)),
        (TypeError, "a needs a value of type int", lambda: define(IntEnum, **bare("a"))),
        (TypeError, "a needs a value of type str", lambda: define(StrEnum, a=auto())),
        (TypeError, "declare `value`", lambda: define(IntEnum, value=1)),
        (TypeError, "Faulty.a: .*'size'", lambda: define(Enum, a=entry(size=1))),
        (TypeError, "needs a type_key", lambda: define(Enum, None, a=auto())),
        (TypeError, "do not match dc.Status", lambda: define(Enum, "dc.Status")),
        (TypeError, "do not match dc.Item", lambda: define(Enum, "dc.Item")),
        (RuntimeError, "no member 'mid'", lambda: define(Enum, "dc.Level", **bare("mid"))),
        (ValueError, "clashes", lambda: define(IntEnum, "dc.Status", ok=201)),
        (ValueError, "clashes", lambda: define(Enum, "dc.Level", low=entry(weight=1))),
    ],
)
def test_a_faulty_definition_says_why(error, message, attempt):
    load_types()
    with pytest.raises(error, match=message):
        attempt()


def test_cpp_and_python_share_members_also_when_the_definition_runs_again():
    load_types()
    for weight in (5, 6):

        class Level(Enum, type_key="dc.Level"):
            low: ClassVar["Level"]
            extreme = entry(weight=weight)

        gc.collect()
        assert [level.name for level in Level] == ["low", "high", "extreme"]
        assert all(type(level) is Level for level in Level)
        assert native("member", "dc.Level", "extreme") is Level.extreme
        assert native("member", "dc.Level", "high") is Level.high
        assert Level.extreme.weight == weight and Level.def_attr("colour")[Level.low] == "green"
    native("add_level", "late")
    assert Level.late is Level(3)

    class Status(IntEnum, type_key="dc.Status"):
        ok = 200
        gone = 410

    assert native("member", "dc.Status", "ok") is Status.ok and list(Status) == [200, 410]

    @register_object("dc.Reply")
    class Reply(Object):
        pass

    reply = Reply(200)
    assert reply.status is Status.ok
    reply.status = 410
    assert reply.status is Status.gone
    with pytest.raises(TypeError, match="status"):
        reply.status = 404


def test_a_python_enum_can_be_defined_again():
    first, second = (define(IntEnum, "enums.Twice", a=value) for value in (1, 2))
    assert (first.a, second.a) == (1, 2) and native("member", "enums.Twice", "a") is second.a


def test_a_cpp_member_that_arrives_early_has_a_name_and_joins_its_class():
    code = """
        import sys, tvm_ffi
        library = tvm_ffi.load_module(sys.argv[1])
        early = tvm_ffi.get_global_func("dc.member")("dc.Status", "ok")
        assert (early.name, early.value) == ("ok", 200)
        from tvm_ffi.dataclasses import IntEnum
        class Status(IntEnum, type_key="dc.Status"):
            pass
        print(early is Status.ok, type(early) is Status)
    """
    assert run_python(code, build_library("py_classes/dataclass_types.cc")) == "True True\n"
