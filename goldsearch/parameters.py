"""Recipe parameters: the fields of frozen dataclasses, read from tables, with errors that name the key."""

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any, TypeAlias, TypeVar, get_args, get_origin, get_type_hints

from goldsearch.arrays import Floats
from goldsearch.errors import RecipeError

Part = TypeVar("Part")
Arrays: TypeAlias = Mapping[str, Floats]
"""What a part has been fitted to. It keeps them in a field named `arrays`, which is no parameter."""

_LONGEST_LIST = 16
_TYPE_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text in quotes"}


def require(holds: bool, key: str, expected: str) -> None:
    if not holds:
        raise RecipeError(f"{key} must be {expected}")


def require_within(part: object, key: str, least: float, most: float) -> None:
    """Check a field that is a number, or a list of them."""
    values = getattr(part, key)
    if isinstance(values, tuple):
        require(1 <= len(values) <= _LONGEST_LIST, key, f"a list of 1 to {_LONGEST_LIST} items")
    else:
        values = (values,)
    require(all(least <= value <= most for value in values), key, f"from {least:g} to {most:g}")


def require_one_of(part: object, key: str, choices: Collection[str]) -> None:
    require(getattr(part, key) in choices, key, f"one of {', '.join(choices)}")


def parameter_names(part: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(part) if field.compare]


def refuse_unknown_keys(table: Mapping[str, Any], known: list[str]) -> None:
    for key in table:
        if key not in known:
            raise RecipeError(f"{key} is not a known key (known: {', '.join(known)})")


def from_table(part: type[Part], table: Mapping[str, Any]) -> Part:
    """Build a dataclass; keys that the table leaves out keep their defaults."""
    refuse_unknown_keys(table, parameter_names(part))
    hints = get_type_hints(part)
    return part(**{key: _converted(value, hints[key], key) for key, value in table.items()})


def _converted(value: object, hint: Any, key: str) -> object:
    if get_origin(hint) is tuple:
        if not isinstance(value, list | tuple):
            raise RecipeError(f"{key} must be a list in square brackets")
        return tuple(_converted(item, get_args(hint)[0], f"{key}[{n}]") for n, item in enumerate(value))
    require(type(value) is hint or (hint is float and type(value) is int), key, _TYPE_NAMES[hint])
    require(not isinstance(value, int) or value.bit_length() < 64, key, "of at most 18 digits")
    return hint(value)
