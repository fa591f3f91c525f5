"""Compares JSON with the type annotations of Grafana's SDK, whose own `from_json` accepts nearly anything."""

import enum
import functools
import inspect
import re
import typing
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from grafana_foundation_sdk.cog.variants import Dataquery
from grafana_foundation_sdk.models import dashboard, prometheus

# The SDK gives a data link the model of a dashboard link, though it needs only a title and a URL.
NOTHING_REQUIRED = {dashboard.DashboardLink}


@dataclass(frozen=True)
class Field:
    hint: object
    required: bool


@functools.cache
def fields(model: type[Any]) -> dict[str, Field]:
    """By JSON key, which only the source of `to_json` spells. Text with no default is required."""
    hints, blank = typing.get_type_hints(model), model()
    keys = re.findall(r'"(\w+)"(?::|\] =) self\.(\w+)', inspect.getsource(model.to_json))
    return {key: Field(hints[name], getattr(blank, name) == "" and model not in NOTHING_REQUIRED) for key, name in keys}


def problems(value: object, hint: object, path: str) -> Iterator[str]:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if hint is Dataquery:
        yield from problems(value, prometheus.Dataquery, path)
    elif origin is typing.Union:
        # The alternative that fits best is the one that was meant.
        yield from min((list(problems(value, option, path)) for option in arguments), key=distance)
    elif origin is list and isinstance(value, list):
        for index, item in enumerate(value):
            yield from problems(item, arguments[0], f"{path}[{index}]")
    elif origin is dict and isinstance(value, dict):
        for key, item in value.items():
            yield from problems(item, arguments[1], f"{path}.{key}")
    elif isinstance(hint, type) and hasattr(hint, "to_json") and isinstance(value, dict):
        yield from model_problems(value, hint, path)
    elif not is_scalar_of(value, hint):
        yield f"{path}: {value!r:.60} is not a valid {getattr(hint, '__name__', hint)}"


def distance(found: list[str]) -> tuple[bool, int]:
    return any(problem.endswith("NoneType") for problem in found), len(found)


def model_problems(value: dict[str, object], model: type, path: str) -> Iterator[str]:
    known = fields(model)
    for key, item in value.items():
        if key in known:
            yield from problems(item, known[key].hint, f"{path}.{key}")
        else:
            yield f"{path}.{key}: {model.__name__} has no such field"
    yield from (f"{path}.{key}: missing" for key, field in known.items() if field.required and key not in value)


def is_scalar_of(value: object, hint: object) -> bool:
    if typing.get_origin(hint) is typing.Literal:
        return value in typing.get_args(hint)
    if isinstance(hint, enum.EnumType):
        return value in hint.__members__.values()
    return hint is object or type(value) is hint or (hint is float and type(value) is int)
