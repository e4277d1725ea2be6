"""`tvm_ffi.op`: one object that is a native op of whichever framework's arrays it is given."""

from __future__ import annotations

import contextlib
import hashlib
import importlib
import inspect
import itertools
import sys
import threading
from collections.abc import Callable
from typing import Any

from ..core import Function
from .backward import Backward
from .kernel import Kernel
from .torch import run_while_compiling
from .torch_schema import check_name

_Route = Callable[[tuple[Any, ...], dict[str, Any]], Any]
# By name. Frameworks keep what is registered with them for good, and so does this.
_OPS: dict[str, Op] = {}
_lock = threading.RLock()


class Op:
    """A declared kernel as an op of torch and JAX. `tvm_ffi.op` makes one.

    A call takes the kernel's inputs. It returns the tensors that the kernel writes in place and
    then its outputs: one alone, or a tuple.
    """

    def __init__(
        self, name: str, kernel: Kernel, backward: Callable[..., Any] | None, is_named: bool
    ) -> None:
        self.name, self.kernel, self.backward = name, kernel.function, backward
        self.__name__, self.__doc__ = kernel.name, kernel.function.__doc__
        self._kernel, self._is_named = kernel, is_named
        # Whether its name changes with all that a compiler traces. No name can cover what a Python
        # function calls or reads.
        self._is_cacheable: bool = not is_named and (
            backward is None or (isinstance(backward, Op) and backward._is_cacheable)
        )
        self._backward = Backward(
            kernel, backward, backward._kernel if isinstance(backward, Op) else None
        )
        self._routes: dict[type, _Route] = {}
        self._served: dict[str, Any] = {}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        route = self._routes.get(type(args[0])) if args else None
        return self._call_first(args, kwargs) if route is None else route(args, kwargs)

    def _call_first(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        torch = sys.modules.get("torch")
        if torch is not None and torch.compiler.is_dynamo_compiling():
            _serve_while_compiling(self.name)
            return self._served["torch"].call(args, kwargs)
        for place, value in enumerate((*args, *kwargs.values())):
            for framework, base in (("torch", "Tensor"), ("jax", "Array")):
                if isinstance(value, getattr(sys.modules.get(framework), base, ())):
                    route: _Route = self._serve(framework).call
                    if place == 0 and args:
                        self._routes[type(value)] = route
                    return route(args, kwargs)
        values = self._kernel.bind(args, kwargs)
        return self._kernel.with_written(values, self._kernel.call(values))

    def _serve(self, framework: str) -> Any:
        with _lock:
            if framework not in self._served:
                if isinstance(self.backward, Op):
                    self.backward._serve(framework)
                module = importlib.import_module(f"{__package__}.op_{framework}")
                self._served[framework] = module.Served(
                    self.name, self._kernel, self._backward, self._is_cacheable
                )
        return self._served[framework]

    @property
    def torch_op(self) -> Any:
        """The overload in `torch.ops`, as `opcheck` takes it. It returns only the outputs."""
        return self._serve("torch").op

    @property
    def __signature__(self) -> inspect.Signature:
        parameters = inspect.signature(self.kernel).parameters
        return inspect.Signature([parameters[slot.parameter.name] for slot in self._kernel.inputs])

    def __repr__(self) -> str:
        return f"<op {self.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.kernel, self.backward, self.name, self._is_named)

    def __deepcopy__(self, memo: object) -> Op:
        return self


@run_while_compiling
def _serve_while_compiling(name: str) -> bool:
    _OPS[name]._serve("torch")
    return True


def _restore(
    kernel: Function, backward: Callable[..., Any] | None, name: str, is_named: bool
) -> Op:
    if is_named:
        return _OPS.get(name) or op(kernel, backward, name=name)
    # A name that was made depends on the order in which a process made its ops. And each load of a
    # function gives a new one, so it is known by its file.
    origin = vars(kernel).get("_origin")
    for each in (_OPS.get(name), *reversed(_OPS.values())):
        if (
            each
            and origin
            and (vars(each.kernel).get("_origin"), each.backward) == (origin, backward)
        ):
            return each
    return op(kernel, backward)


def _fingerprint(kernel: Kernel, backward: Callable[..., Any] | None) -> str:
    """What tells ops apart for a saved program or a compiler's cache, which know only names."""
    declared = kernel.declared
    code = getattr(backward, "__code__", None)
    constants = [
        each for each in getattr(code, "co_consts", ()) if isinstance(each, (int, float, str))
    ]
    gradient = (
        backward.name
        if isinstance(backward, Op)
        else code and (code.co_code, code.co_names, constants)
    )
    return repr((declared.names, declared.schema, declared.tensors, declared.kernel, gradient))


def op(
    kernel: Function, backward: Callable[..., Any] | None = None, *, name: str | None = None
) -> Op:
    """Make a declared kernel an op of torch and JAX, which also takes NumPy and CuPy arrays.

    `backward` is a declared kernel, an op or a Python function. By name, it takes any of the
    kernel's parameters and outputs, and `grad_<output>`; it gives `grad_<input>`. `name`, such as
    "mine::rms_norm", is the op's name in `torch.ops`.
    """
    described = Kernel(kernel)
    if isinstance(backward, Function):
        backward = op(backward)
    if backward is not None and not callable(backward):
        raise TypeError(f"backward must be a kernel or a function, got {type(backward).__name__}")
    texts = (f"{_fingerprint(described, backward)}{n}".encode() for n in itertools.count())
    names = (f"tvm_ffi_{hashlib.sha256(text).hexdigest()[:8]}::{described.name}" for text in texts)
    with _lock:
        for each in names if name is None else [check_name(name)]:
            if each not in _OPS:
                _OPS[each] = Op(each, described, backward, name is not None)
                # A saved program may name the op before anything has called it.
                if "torch" in sys.modules:
                    # A type that torch cannot carry matters only to a call from torch.
                    with contextlib.suppress(TypeError):
                        _OPS[each]._serve("torch")
            if _OPS[each].backward == backward and _OPS[each].kernel.same_as(kernel):
                return _OPS[each]
    raise ValueError(f"another op is already called {name}")
