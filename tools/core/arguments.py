"""The base of every tool's arguments, the plain types that they share, and how to declare more."""

from collections.abc import Callable, Mapping
from enum import Enum, auto
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, GetPydanticSchema, ValidationError
from pydantic_core import core_schema

from dagrep.tools.core.errors import ToolError, unknown
from dagrep.tools.core.references import Data, has_data, plain

STRING = {"type": "string"}
STRING_LIST = {"type": "array", "items": STRING}
STRINGS = {"anyOf": [STRING, STRING_LIST]}


class Role(Enum):
    """`Annotated` markers that tell the rest of dagrep what an argument is for."""

    PATHS = auto()
    ROWS = auto()  # an earlier result
    COLUMN = auto()  # one or more column names of the ROWS argument
    DATA = auto()  # any other type that takes Data and Spliced in by itself


def words_for(**names: str) -> dict[str, str]:
    """From each name and its other spellings, with spaces between them, to what each means."""
    return {word: name for name, words in names.items() for word in words.split()}


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    # Other spellings that people and models use, and the argument that each stands for.
    synonyms: ClassVar[dict[str, str]] = words_for(
        path="paths files file file_path filename dir directory folder"
    )

    @classmethod
    def role(cls, name: str) -> Role | None:
        markers = cls.model_fields[name].metadata
        return next((marker for marker in markers if isinstance(marker, Role)), None)

    @classmethod
    def canonical(cls, written: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments under their own names. Raises ToolError for one that is unknown."""
        fields = cls.model_fields
        found: dict[str, Any] = {}
        for key, value in written.items():
            name = key.lower() if key.lower() in fields else cls.synonyms.get(key.lower())
            if name not in fields:
                raise ToolError(unknown("argument", key, fields))
            if name in found:
                raise ToolError(f"argument {name!r} is given twice")
            if value is not None or fields[name].is_required():
                found[name] = value
        return found

    @classmethod
    def parse(cls, written: Mapping[str, Any]) -> Self:
        """Validate arguments in which earlier results stand as Data and Spliced."""
        values = cls.canonical(written)
        for name, value in values.items():
            if has_data(value) and cls.role(name) in (None, Role.COLUMN):
                values[name] = value.one() if isinstance(value, Data) else plain(value)
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise ToolError("; ".join(problems(error).values())) from error


def problems(error: ValidationError) -> dict[str, str]:
    """The first complaint about each argument, in words that a model can act on."""
    found: dict[str, str] = {}
    for item in error.errors():
        name = str(item["loc"][0]) if item["loc"] else ""
        message = item["msg"].removeprefix("Value error, ")
        if item["type"] == "missing":
            found.setdefault(name, f"argument {name!r} is missing")
        else:
            found.setdefault(name, f"argument {name!r}: {message}" if name else message)
    return found


def taken_by(parse: Callable[[Any], Any], schema: dict[str, Any]) -> GetPydanticSchema:
    """Marks a type that `parse` builds from what was written, and that models see as `schema`."""
    return GetPydanticSchema(
        lambda _type, _handler: core_schema.no_info_plain_validator_function(parse),
        lambda _schema, _handler: dict(schema),
    )


def spelled(**spellings: str) -> BeforeValidator:
    """Accepts, for each value of a Literal, the other words listed for it."""
    meanings = words_for(**spellings)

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
