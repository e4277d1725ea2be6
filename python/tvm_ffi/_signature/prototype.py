"""A function's parameters and result, gathered from its metadata for help texts and stubs."""

from __future__ import annotations

from collections.abc import Mapping
from inspect import Parameter as _Kinds
from inspect import _ParameterKind
from typing import Any, NamedTuple

from .._reflection import all_fields
from ..core import FieldFlag, Signature, TypeField, TypeInfo
from ..schema import ANY, NONE, Schema, from_metadata, parse, union
from .metadata import Declaration
from .names import python_names

REQUIRED: Any = _Kinds.empty


class Parameter(NamedTuple):
    name: str
    schema: Schema
    kind: _ParameterKind
    # Ellipsis stands for a default that is made anew for each call.
    default: Any
    # What TensorOf demands, as in ("float32", "1-d", "writable").
    constraints: tuple[str, ...] = ()
    # The name in C++, if Python cannot use it.
    renamed_from: str | None = None
    # For a declared kernel: the text of the shape, and whether the call can allocate the tensor.
    shape: str | None = None
    is_output: bool = False

    @property
    def native_name(self) -> str:
        return self.renamed_from or self.name


class Prototype(NamedTuple):
    """One way to call a function. A method's `parameters` leave out self."""

    parameters: tuple[Parameter, ...]
    result: Schema
    is_method: bool = False
    doc: str = ""

    @classmethod
    def of(
        cls, declared: Declaration, doc: str | None = "", *, is_method: bool = False
    ) -> Prototype:
        """Without names the parameters are positional; without a schema too, they are `*args`."""
        schema = parse(declared.schema) if declared.schema else None
        typed = schema.args if schema and schema.origin == "Callable" else ()
        names = declared.names
        if names:
            parameters = _named(declared, typed[1:] if typed else (ANY,) * len(names))
        elif typed:
            parameters = [
                Parameter(f"arg{index - is_method}", each, _Kinds.POSITIONAL_ONLY, REQUIRED)
                for index, each in enumerate(typed[1:])
            ]
        else:
            variadic = Parameter("args", ANY, _Kinds.VAR_POSITIONAL, REQUIRED)
            return cls((variadic,), ANY, is_method, doc or "")
        result = typed[0] if typed else ANY
        for index, spec in enumerate(declared.tensors):
            if spec:
                kernel = declared.kernel[index] if declared.kernel else None
                parameters[index] = _constrained(parameters[index], spec, kernel or {})
        if declared.outputs:
            parameters.sort(key=lambda each: each.is_output)
            arrays = (Schema("Tensor"),) * len(declared.outputs)
            result = arrays[0] if len(arrays) == 1 else Schema("tuple", arrays)
        return cls(tuple(parameters[is_method:]), result, is_method, doc or "")

    @classmethod
    def of_fields(cls, info: TypeInfo) -> Prototype:
        """The automatic constructor of a type, as an `__init__`."""
        fields = {
            each.name: each for each in all_fields(info) if not each.flags & FieldFlag.INIT_OFF
        }
        parameters = list(map(_field_parameter, fields.values(), python_names(fields)))
        parameters.sort(key=lambda each: (each.kind, each.default is not REQUIRED))
        return cls(tuple(parameters), NONE, is_method=True)

    @classmethod
    def overloads(cls, signature: Signature, doc: str = "") -> list[Prototype]:
        """One for each overload of a function."""
        return [cls.of(each, doc, is_method=signature.is_method) for each in signature.declarations]

    @property
    def is_typed(self) -> bool:
        """Whether the metadata lists the parameters."""
        return all(each.kind != _Kinds.VAR_POSITIONAL for each in self.parameters)

    @property
    def outputs(self) -> tuple[Parameter, ...]:
        """A declared kernel returns these, as arrays of its caller's; several as a real tuple."""
        return tuple(each for each in self.parameters if each.is_output)

    def as_init(self) -> Prototype:
        """A native constructor, which is static and returns the object, as an `__init__`."""
        return self._replace(result=NONE, is_method=True)

    def receiver(self) -> str:
        """A name for self that no parameter has."""
        return python_names(["self"], {parameter.name for parameter in self.parameters})[0]


def _named(declared: Declaration, schemas: tuple[Schema, ...]) -> list[Parameter]:
    names = declared.names
    if len(names) != len(schemas):
        raise ValueError(f"The metadata has the names {list(names)} for {len(schemas)} parameters")
    made = [
        _parameter(name, usable, schema, declared.defaults.get(name, REQUIRED))
        for name, usable, schema in zip(names, python_names(names), schemas, strict=True)
    ]
    split = declared.positional_count
    return made[:split] + [each._replace(kind=_Kinds.KEYWORD_ONLY) for each in made[split:]]


def _parameter(name: str, usable: str, schema: Schema, default: Any) -> Parameter:
    """The parameter that C++ calls `name` and Python `usable`."""
    # A schema does not say whether a reference may be null, but a null default does.
    schema = union([schema, NONE]) if default is None else schema
    made = Parameter(usable, schema, _Kinds.POSITIONAL_OR_KEYWORD, default)
    return made if usable == name else made._replace(renamed_from=name)


def _field_parameter(field: TypeField, usable: str) -> Parameter:
    default = ... if field.flags & FieldFlag.FROM_FACTORY else field.default
    default = str(default) if isinstance(default, str) else default  # A dtype, as its name.
    schema = from_metadata(field.metadata) or ANY
    made = _parameter(field.name, usable, schema, default if field.has_default else REQUIRED)
    return made._replace(kind=_Kinds.KEYWORD_ONLY) if field.flags & FieldFlag.KW_ONLY else made


def _constrained(
    parameter: Parameter, spec: Mapping[str, Any], kernel: Mapping[str, Any]
) -> Parameter:
    shape, is_output = kernel.get("shape"), bool(kernel.get("output"))
    rank = "ndim" in spec and f"{spec['ndim']}-d"
    words = [
        "|".join(dict.fromkeys(kernel.get("dtypes", ()))) or spec.get("dtype"),
        rank if shape is None else f"[{', '.join(shape.split())}]",
        spec.get("contiguous") and "contiguous",
        spec.get("device"),
        spec.get("writable") and "writable",
    ]
    return parameter._replace(
        constraints=tuple(word for word in words if word),
        kind=_Kinds.KEYWORD_ONLY if is_output else parameter.kind,
        shape=shape,
        is_output=is_output,
    )
