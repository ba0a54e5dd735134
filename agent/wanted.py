"""What a caller wants of each answer besides its words, and the check of a structured one."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from pydantic import BaseModel, PydanticUserError, ValidationError

from dagrep.agent.errors import SetupError

Schema = type[BaseModel] | Mapping[str, Any]

_MOST_PROBLEMS, _PROBLEM_CHARS = 5, 200


class ResponseFormat:
    def __init__(self, given: Schema) -> None:
        """Raises SetupError for what is neither a pydantic model nor a JSON Schema."""
        from jsonschema import Draft202012Validator, SchemaError, validators
        from referencing import Registry

        self._model = given if isinstance(given, type) and issubclass(given, BaseModel) else None
        if not (self._model or isinstance(given, Mapping)):
            raise SetupError("The response format must be a pydantic model or a JSON Schema.")
        try:
            self.schema = dict(given) if isinstance(given, Mapping) else given.model_json_schema()
            kind = validators.validator_for(self.schema, Draft202012Validator)
            kind.check_schema(self.schema)
        except (SchemaError, PydanticUserError) as error:
            place = f" at {error.json_path}" if isinstance(error, SchemaError) else ""
            why = error.message.splitlines()[0]
            raise SetupError(f"The schema is not valid{place}: {why}") from error
        # With a registry of its own, it fetches no schema that this one names.
        self._validator = kind(self.schema, registry=Registry(), format_checker=kind.FORMAT_CHECKER)

    def problems(self, value: Any) -> str:
        """What is wrong with this JSON value, or nothing."""
        found = islice(self._problems(value), _MOST_PROBLEMS)
        return "; ".join(
            f"at {'.'.join(map(str, place)) or 'the top'}: {why[:_PROBLEM_CHARS]}"
            for place, why in found
        )

    def parsed(self, value: Any) -> Any:
        """A valid value as its caller wants it: an instance of the model, if one was given."""
        if self._model is None or value is None:
            return value
        return self._model.model_validate_json(json.dumps(value))

    def _problems(self, value: Any) -> list[tuple[Any, str]]:
        from referencing.exceptions import Unresolvable

        try:
            if self._model:
                self._model.model_validate_json(json.dumps(value))
                return []
            errors = islice(self._validator.iter_errors(value), _MOST_PROBLEMS)
            return [(error.absolute_path, error.message) for error in errors]
        except ValidationError as error:
            return [(each["loc"], each["msg"]) for each in error.errors()]
        except Unresolvable as error:
            raise SetupError(f"The schema refers to {error.ref!r}, which is not in it.") from error


@dataclass(frozen=True)
class Wanted:
    # The plan itself or its table, so an answer straight from the first look will not do.
    plan: bool = False
    chart: bool = False
    format: ResponseFormat | None = None

    @classmethod
    def of(cls, response_format: Schema | None) -> "Wanted":
        return cls(format=None if response_format is None else ResponseFormat(response_format))
