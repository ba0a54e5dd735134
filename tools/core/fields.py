"""The plain argument types that several tools share, and the way to declare a richer one."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BeforeValidator, GetPydanticSchema
from pydantic_core import core_schema

STRING = {"type": "string"}
STRING_LIST = {"type": "array", "items": STRING}
STRINGS = {"anyOf": [STRING, STRING_LIST]}


def taken_by(parse: Callable[[Any], Any], schema: dict[str, Any]) -> GetPydanticSchema:
    """Marks a type that `parse` builds from what was written, and that models see as `schema`."""
    return GetPydanticSchema(
        lambda _type, _handler: core_schema.no_info_plain_validator_function(parse),
        lambda _schema, _handler: dict(schema),
    )


def spelled(**spellings: str) -> BeforeValidator:
    """Accepts, for each value of a Literal, the other words listed for it."""
    meanings = {word: value for value, words in spellings.items() for word in words.split()}
    return respelled(meanings)


def respelled(meanings: dict[str, Any]) -> BeforeValidator:
    def respell(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        word = "_".join(value.lower().split())
        return meanings.get(word, word)

    return BeforeValidator(respell)


def listed(value: Any) -> list[Any]:
    """One value, or nested lists of them, as a flat list."""
    if isinstance(value, list | tuple):
        return [item for entry in value for item in listed(entry)]
    return [value]


def _names(value: Any) -> tuple[str, ...]:
    names = listed(value)
    if not all(isinstance(name, str) for name in names):
        raise ValueError("must be a column name, or a list of them")
    return tuple(dict.fromkeys(name for name in names if name))


ColumnNames = Annotated[tuple[str, ...], taken_by(_names, STRINGS)]
