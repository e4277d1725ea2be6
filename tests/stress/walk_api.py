"""Calls everything public with awkward values. A crash or a SystemError is the only wrong answer.

Usage: walk_api.py JOURNAL ROUNDS SEED. The journal names the call that is running.
"""

import contextlib
import copy
import ctypes
import gc
import inspect
import io
import itertools
import os
import pickle
import random
import sys
import warnings

import numpy as np

import tvm_ffi
import tvm_ffi.dataclasses as dataclasses
from support.samples import load_calls, load_objects
from tvm_ffi import core

# These take a raw address, change the process for every later call, or build or load code.
LEFT_OUT = {
    *("__from_extern_c__", "__from_mlir_packed_safe_call__", "ffi.FunctionFromExternC"),
    *("ffi.MakeFieldSetter", "ffi.ModuleFromSymbols", "ffi.host.FindOverride"),
    "ffi.host.FillOverrideSite",
    *("register_object", "register_error", "remove_global_func", "ffi.FunctionRemoveGlobal"),
    *("init_ffi_api", "c_class", "py_class", "torch_op", "use_torch_stream"),
    *("__class__", "__init_subclass__", "__subclasshook__", "__class_getitem__", "__dict__"),
}
calls, objects = load_calls(), load_objects()


@dataclasses.py_class(eq=True, order=True)
class Node(tvm_ffi.Object):
    value: int
    link: "Node | None" = None


class Colour(dataclasses.IntEnum, type_key="walk.Colour"):
    RED = 1


class Meddler:
    """Empties and rebuilds the other arguments while it is being converted."""

    def __init__(self, victims):
        self.victims = victims

    def __index__(self):
        for victim in self.victims:
            if isinstance(victim, core.CObject) and victim is not core.MISSING:
                with contextlib.suppress(Exception):
                    type(victim).__new__(type(victim)).__move_handle_from__(victim)
        gc.collect(0)
        return 0


def moved(wrapper):
    calls.consume(wrapper._move())
    return wrapper


def self_holding(container, add):
    add(container)
    return container


def disguised(cls, real):
    wrapper = cls.__new__(cls)
    wrapper.__move_handle_from__(real)
    return wrapper


def deep():
    value = tvm_ffi.Array([])
    for _ in range(3000):
        value = tvm_ffi.Array([value])
    return value


RECEIVERS = [
    lambda: objects.Pair(1, 2),
    lambda: objects.Cost(),
    lambda: Node(1, Node(2)),
    lambda: tvm_ffi.Array([1, "a longer string", [2]]),
    lambda: self_holding(tvm_ffi.List([1]), lambda it: it.append(it)),
    lambda: tvm_ffi.Map({"a": 1}),
    lambda: self_holding(tvm_ffi.Dict(), lambda it: it.update(me=it)),
    lambda: tvm_ffi.from_dlpack(np.ones((2, 3))[:, ::2]),
    lambda: calls.view_of(np.ones(2)),
    lambda: calls["echo"],
    lambda: tvm_ffi.convert_func(lambda *args: args),
    lambda: core.Error("Kind", "message", ""),
    lambda: tvm_ffi.convert(object()),
    lambda: tvm_ffi.load_module(vars(calls.echo)["_origin"][0], keep_module_alive=False),
    lambda: tvm_ffi.StructuralKey([1]),
    lambda: tvm_ffi.VisitInterrupt(1),
    lambda: tvm_ffi.access_path.AccessPath.root().attr("a"),
    lambda: tvm_ffi.dtype("float32"),
    lambda: tvm_ffi.device("cpu"),
    lambda: tvm_ffi.Shape([1, 2]),
    lambda: tvm_ffi.StreamContext("cuda", 0),
    lambda: iter(tvm_ffi.List([1])),
    lambda: iter(tvm_ffi.Dict({1: 2})),
    lambda: objects.Pair(1, 2)._move(),
    lambda: objects.Pair.label.copy(),
    lambda: Node.link.copy(),
    lambda: objects.Pair.sum,
    lambda: objects.Pair.__ffi_init__,
]
CLASSES = list(dict.fromkeys(type(make()) for make in RECEIVERS))
WRAPPERS = [cls for cls in CLASSES if issubclass(cls, core.CObject)]
RECEIVERS += [lambda cls=cls: cls.__new__(cls) for cls in [*WRAPPERS, core.Method, core.TypeField]]
RECEIVERS += [lambda: core.Constructor.__new__(core.Constructor), lambda: moved(objects.Pair(1, 2))]
RECEIVERS += [
    lambda cls=cls: disguised(cls, objects.Alarm(int))
    for cls in WRAPPERS
    if cls is not tvm_ffi.Function
]
PLAIN = [None, True, 0, 1, -1, 2**31, 2**63 - 1, -(2**63), 2**200, float("nan"), "", "a", "\ud800"]
PLAIN += [
    "x" * 10_000,
    "int8",
    "ffi.Array",
    b"\xff" * 9,
    (),
    (1, 2),
    slice(None, None, -2),
    ...,
    len,
]
VALUES = [lambda value=value: value for value in [*PLAIN, *CLASSES, ctypes.c_void_p()]]
VALUES += [*RECEIVERS, dict, deep, lambda: np.ones(()), lambda: [[None]]]
VALUES += [lambda: self_holding([], lambda it: it.append(it))]


def functions():
    modules = [tvm_ffi, tvm_ffi.registry, tvm_ffi.serialization, dataclasses]
    for module in modules:
        for name in dir(module):
            value = getattr(module, name)
            is_ours = getattr(value, "__module__", "").startswith("tvm_ffi")
            if name[0] != "_" and name not in LEFT_OUT and is_ours and callable(value):
                yield name, value
    for name in tvm_ffi.registry.list_global_func_names():
        is_private = name.startswith(("ffi._", "ffi.ObjectCode"))
        if name.startswith("ffi.") and not is_private and name not in LEFT_OUT:
            yield name, tvm_ffi.get_global_func(name)
    for function in (repr, hash, dir, bool, memoryview, np.asarray, inspect.signature):
        yield function.__name__, function
    yield from [("copy", copy.copy), ("deepcopy", copy.deepcopy), ("pickle", pickle.dumps)]


def arguments(rng, count, receiver=None):
    args = [rng.choice(VALUES)() for _ in range(count)]
    if args and rng.random() < 0.15:
        args[rng.randrange(count)] = rng.choice([receiver, Meddler([receiver, *args])])
    return args


def main(journal, rounds, rng):
    made, broken = 0, set()

    def attempt(label, function, args):
        nonlocal made
        made += 1
        text = f"{label}{[type(each).__name__ for each in args]}".ljust(300)
        os.pwrite(journal, text.encode(), 0)
        try:
            result = function(*args)
            if inspect.isgenerator(result) or hasattr(result, "__next__"):
                list(itertools.islice(result, 5))
        except SystemError as error:
            broken.add(f"{text.strip()}: {error}")
        except Exception:
            pass

    for name, function in list(functions()):
        for make in VALUES:
            attempt(name, function, [make()])
        for count in [0, *[2, 2, 3, 4] * rounds]:
            attempt(name, function, arguments(rng, count))
    for make in RECEIVERS:
        for name in sorted(set(dir(type(make()))) - LEFT_OUT):
            if name[0] == "_" and not name.endswith("__") and name != "_move":
                continue
            for count in [0, *[1, 1, 2] * rounds]:
                receiver = make()
                label = f"{type(receiver).__name__}.{name}"
                attempt(
                    label,
                    lambda target, *args, name=name: getattr(target, name)(*args),
                    [receiver, *arguments(rng, count, receiver)],
                )
                unbound = getattr(type(receiver), name, None)
                # The standard library's mixins loop for ever on a class, which takes any index.
                if getattr(unbound, "__module__", None) != "collections.abc":
                    attempt(f"unbound {label}", unbound, arguments(rng, count + 1))
                attempt(f"repr after {label}", repr, [receiver])
    gc.collect()
    assert not broken, "\n".join(sorted(broken))
    return made


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    gc.freeze()
    with contextlib.redirect_stdout(io.StringIO()):
        descriptor = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT)
        total = main(descriptor, int(sys.argv[2]), random.Random(int(sys.argv[3])))
    print(total)
