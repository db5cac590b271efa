"""A function's parameters as a JSON Schema, and a model's arguments as that function's."""

import enum
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

# Keyword-only parameters that Rhea fills in, and that the model never sees.
CONTEXT = frozenset({"workspace_root", "runtime_deadline", "model_name"})
SCALARS: dict[object, str] = {str: "string", int: "integer", float: "number", bool: "boolean"}
ARGUMENTS_SECTION = re.compile(r"^(?:Args|Arguments|Parameters):\n((?:[ \t]+.*\n?)+)", re.MULTILINE)


class Signature:
    def __init__(self, function: Callable[..., object]) -> None:
        hints = get_type_hints(function, include_extras=True)
        parameters = inspect.signature(function).parameters
        self.summary, notes = split_docstring(inspect.getdoc(function) or "", list(parameters))
        self.hints: dict[str, Any] = {}
        self.without_default: set[str] = set()
        self.schema: dict[str, Any] = {"type": "object", "properties": {}, "required": []}
        for name, parameter in parameters.items():
            label = f"the parameter {name} of {function.__name__}"
            if name in CONTEXT and parameter.kind == parameter.KEYWORD_ONLY:
                continue
            if name in CONTEXT:
                raise ValueError(f"{label} is filled in by Rhea, and must be keyword-only")
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise ValueError(f"{label} must be one that can be given by name")
            if name not in hints:
                raise ValueError(f"{label} needs a type hint")
            self.hints[name] = hints[name]
            schema = self.schema["properties"][name] = schema_of(hints[name], label)
            if name in notes:
                schema.setdefault("description", notes[name])
            if type(parameter.default) in SCALARS:
                schema["default"] = parameter.default
            if parameter.default is parameter.empty:
                self.without_default.add(name)
                if not unwrap(hints[name])[1]:
                    self.schema["required"].append(name)

    def read(self, given: dict[str, Any]) -> dict[str, Any]:
        if unknown := given.keys() - self.hints.keys():
            raise ValueError(f"there is no argument {min(unknown)}; use {', '.join(self.hints)}")
        # Models send null for an argument that they mean to leave out.
        return {
            name: convert(given.get(name), hint, name)
            for name, hint in self.hints.items()
            if name in self.without_default or given.get(name) is not None
        }


def split_docstring(docstring: str, names: list[str]) -> tuple[str, dict[str, str]]:
    """The text without its `Args:` section, and what that says of each parameter."""
    section = ARGUMENTS_SECTION.search(docstring)
    if not section or not names:
        return docstring, {}
    entry = rf"^[ \t]+({'|'.join(names)})(?: \(.*?\))?:"
    _, *pieces = re.split(entry, section[1], flags=re.MULTILINE)
    pairs = zip(pieces[::2], pieces[1::2], strict=True)
    notes = {name: " ".join(text.split()) for name, text in pairs}
    return docstring.replace(section[0], "").strip(), notes


def unwrap(hint: Any) -> tuple[Any, bool, list[str]]:
    """The hint without `Annotated` and `None`; whether it had `None`; and its notes."""
    inner = [it for it in get_args(hint) if it is not NoneType]
    if get_origin(hint) is Annotated:
        bare, is_optional, notes = unwrap(inner[0])
        return bare, is_optional, notes + [it for it in inner[1:] if isinstance(it, str)]
    if get_origin(hint) in (Union, UnionType) and len(inner) == 1:
        bare, _, notes = unwrap(inner[0])
        return bare, True, notes
    return hint, False, []


def choices_of(hint: Any) -> dict[Any, Any]:
    """For a `Literal` or an `Enum`: what the function gets for each JSON value."""
    if isinstance(hint, enum.EnumMeta):
        members: list[enum.Enum] = list(hint)
        return {member.value: member for member in members}
    return {value: value for value in get_args(hint)} if get_origin(hint) is Literal else {}


def schema_of(hint: Any, label: str) -> dict[str, Any]:
    hint, _, notes = unwrap(hint)
    kind, inner, choices = get_origin(hint) or hint, get_args(hint), choices_of(hint)
    schema: dict[str, Any]
    if len(types := {type(it) for it in choices}) == 1 and types <= SCALARS.keys():
        schema = {"type": SCALARS[types.pop()], "enum": list(choices)}
    elif kind in SCALARS:
        schema = {"type": SCALARS[kind]}
    elif kind in (list, tuple, Sequence) and len(set(inner) - {...}) <= 1:
        # Some backends refuse an array without `items`.
        schema = {"type": "array", "items": schema_of(inner[0], label) if inner else {}}
    elif kind in (dict, Mapping) and inner[:1] in ((), (str,)):
        schema = {"type": "object"}
    else:
        raise ValueError(f"{label} has the type {hint}, which has no plain JSON form")
    return schema | {"description": " ".join(notes)} if notes else schema


def convert(value: Any, hint: Any, name: str) -> Any:
    hint, is_optional, _ = unwrap(hint)
    kind, inner, choices = get_origin(hint) or hint, get_args(hint), choices_of(hint)
    if value is None:
        if is_optional:
            return None
        raise ValueError(f"{name} is missing")
    if choices:
        if type(value) in SCALARS and value in choices:
            return choices[value]
        raise ValueError(f"{name} must be one of {list(choices)}")
    if kind in (list, tuple, Sequence) and isinstance(value, list):
        items = (
            [convert(item, inner[0], f"an item of {name}") for item in value] if inner else value
        )
        return tuple(items) if kind is tuple else items
    if kind is float and type(value) is int:
        return float(value)
    if kind is int and isinstance(value, str) and re.fullmatch(r"-?[0-9]+", value):
        return int(value)
    if kind is int and type(value) is float and value.is_integer():
        raise ValueError(f"{name} is too long for JSON; send its digits as a string")
    if type(value) is kind or (kind is Mapping and isinstance(value, dict)):
        return value
    raise ValueError(f"{name} must be of the type {schema_of(hint, name)['type']}")
