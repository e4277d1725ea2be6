"""Type schemas reduce to one form, whichever way C++ spelled them."""

import pytest

from tvm_ffi.schema import ANY, NONE, Schema, from_metadata, parse, union, unknown_keys


def node(name, *args):
    return {"type": name, "args": list(args)} if args else {"type": name}


def function(name="ffi.Function", **groups):
    return {"type": name, "named_args": {key.rstrip("_"): each for key, each in groups.items()}}


INT, STR = node("int"), node("ffi.String")


@pytest.mark.parametrize(
    ("given", "meaning"),
    [
        (node("const char*"), "str"),
        (node("DLTensor*"), "Tensor"),
        (node("ffi.OpaquePyObject"), "Any"),
        (node("demo.Pair"), "demo.Pair"),
        (node("ffi.Map"), "Map[Any, Any]"),
        (node("std::unordered_map", STR, node("std::vector", INT)), "Map[str, Array[int]]"),
        (node("std::array", INT, 3), "Array[int]"),
        (node("ObjectRValueRef", node("ffi.List", INT)), "List[int]"),
        (node("Tuple", INT, STR), "tuple[int, str]"),
        (node("tuple"), "Array[Any]"),
        ({"type": "tuple", "args": []}, "tuple[()]"),
        (node("ffi.Function"), "Callable"),
        (node("std::function", node("None"), [INT, STR]), "Callable[[int, str], None]"),
        (node("std::function", INT, []), "Callable[[], int]"),
        (function(return_=[STR], params=[INT, INT]), "Callable[[int, int], str]"),
        (function("std::function", return_=[INT], params=[]), "Callable[[], int]"),
        (function(return_=[INT]), "Callable"),
        (node("ffi.List", function(return_=[INT], params=[STR])), "List[Callable[[str], int]]"),
        (node("Variant", node("ffi.BigInt"), INT), "int"),
        (node("UnchangedOr", STR), "str"),
        ({"type": "demo.Absent", "fallback": {"type": "demo.Gone", "fallback": STR}}, "str"),
        ({"type": "ffi.Module", "fallback": STR}, "ffi.Module"),
        ({"type": "float", "fallback": STR}, "float"),
        (node("Expected", INT, node("ffi.Error")), "int | ffi.Error"),
        (node("Variant", node("Optional", STR), node("std::string"), INT), "str | int | None"),
        (node("Optional", node("std::optional", INT)), "int | None"),
        (node("Optional", node("Any")), "Any"),
    ],
)
def test_native_spellings_are_normalised_and_survive_being_stored(given, meaning):
    schema = parse(given)
    assert str(schema) == meaning
    assert parse(schema.to_json()) == schema


def test_a_fallback_is_only_for_display():
    given = node("ffi.Array", {"type": "demo.Absent", "fallback": INT})
    assert str(parse(given, fallback=False)) == "Array[demo.Absent]"


def test_keys_of_a_later_format_are_passed_over_and_can_be_listed():
    later = function(return_=[{**INT, "bits": 8}], params=[], raises=[STR])
    assert (str(parse(later)), unknown_keys(later)) == ("Callable[[], int]", ["bits", "raises"])
    assert unknown_keys(function(return_=[node("std::array", INT, 3)], params=[STR])) == []


def test_a_union_with_none_is_an_optional_of_the_rest():
    number, text = Schema("int"), Schema("str")
    assert union([NONE, number, text]) == Schema("Optional", (Schema("Union", (number, text)),))
    assert (union([number, number]), union([NONE]), union([text, ANY])) == (number, NONE, ANY)


def test_metadata_may_hold_the_schema_as_text_or_as_an_object_or_not_at_all():
    assert from_metadata({"type_schema": '{"type":"int"}'}) == Schema("int")
    assert from_metadata({"type_schema": INT}) == Schema("int")
    assert from_metadata({}) is from_metadata(None) is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"type":', "is not JSON"),
        ("[]", 'with a "type" name'),
        ('{"type":"ffi.Array","args":1}', "must be a list"),
        ('{"type":"ffi.Map","args":[{"type":"int"}]}', "takes 2 args, got 1"),
        ('{"type":"ffi.Function","named_args":[]}', "must be an object"),
        ('{"type":"ffi.Function","named_args":{"params":[]}}', 'takes one "return", got 0'),
    ],
)
def test_a_malformed_schema_is_refused_with_the_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse(text)
