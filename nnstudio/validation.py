"""Shared by every stored file: TOML and JSON parsing, the format version, and readable validation errors."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from nnstudio.errors import InputError, suggest
from nnstudio.files import read_text


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


M = TypeVar("M", bound=BaseModel)


def validated(model: type[M], values: Mapping[str, Any], where: str) -> M:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        # A misspelt key also shows up as a missing one; the misspelling is the news.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        key = ".".join(str(part) for part in first["loc"] if "[" not in str(part) and part != "constrained-int")
        if first["type"] == "extra_forbidden":
            problem = f"unknown key '{key}'. {suggest(str(first['loc'][-1]), _keys_beside(model, first['loc']))}"
        elif first["type"] == "missing":
            problem = f"the key '{key}' is missing. Add it."
        else:
            reason = first["msg"].removeprefix("Value error, ").replace("Input should", "it should").rstrip(".")
            problem = f"'{key}' is {repr(first['input'])[:60]}, but {reason}." if key else f"{reason}."
        raise InputError(f"{where}: {problem}") from None
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def _keys_beside(model: type[BaseModel], location: tuple[int | str, ...]) -> list[str]:
    for part in location[:-1]:
        field = model.model_fields.get(str(part))
        options = (field.annotation, *get_args(field.annotation)) if field else ()
        model = next((each for each in options if isinstance(each, type) and issubclass(each, BaseModel)), model)
    return list(model.model_fields)


def read_versioned(path: Path, kind: str, version: int, version_key: str = "format_version") -> dict[str, Any]:
    """The file's keys, without its version. JSON files are told by their suffix; all others are TOML."""
    text = read_text(path)
    try:
        values = json.loads(text) if path.suffix.lower() == ".json" else tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path.name} is not a valid {kind} file: {error}. {_syntax_hint(text)}") from None
    found = values.pop(version_key, None) if isinstance(values, dict) else None
    if isinstance(found, str):
        raise InputError(f"{path.name}: '{version_key}' is the text {found[:20]!r}. Write a number, without quotes.")
    if not isinstance(found, int) or found < 1:
        raise InputError(
            f"{path.name} is not a {kind} file: it has no '{version_key} = {version}'. Add that if it is one."
        )
    if found > version:
        raise InputError(
            f"{path.name} has {kind} format version {found}, and this nnstudio reads up to {version}. Upgrade nnstudio."
        )
    return dict(values)


def _syntax_hint(text: str) -> str:
    if "\xa0" in text:
        return "It holds no-break spaces, as text pasted from a web page does. Replace them with plain ones."
    return "Write paths with / or in 'single quotes'." if "\\" in text else "Correct it in a text editor."
