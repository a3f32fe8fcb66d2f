"""Find a target by name or file, and apply the user's parameters to it."""

import hashlib
import json
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from nnstudio.errors import InputError, suggest
from nnstudio.files import resource_path
from nnstudio.targets.base import AnyTarget, Description
from nnstudio.targets.parameters import Parameters, origin_of
from nnstudio.validation import read_versioned, validated

FORMAT_VERSION = 1
DIGEST_KEY = "fitted_digest"  # in a fitted file: of the numbers that its known error was found with
# Each family's class in its package's `target` module, and the bundled target that supplies the parameters that a
# user's file leaves out.
_FAMILIES = {
    "mx3": ("Mx3", "mx3"),
    "hailo": ("Hailo", "hailo8"),
    "dlhdl": ("Dlhdl", "dlhdl-single"),
    "myriadx": ("MyriadX", "myriadx"),
    "snapdragon": ("Snapdragon", "snapdragon"),
}


@cache
def target_names() -> tuple[str, ...]:
    names = (path.stem for path in resource_path("targets").glob("*.toml"))
    return tuple(sorted(names, key=lambda name: (name != "mx3", name)))


def is_target_file(name: str) -> bool:
    return name not in target_names() and (name.lower().endswith(".toml") or "/" in name or "\\" in name)


def target_path(name: str) -> Path:
    if is_target_file(name):
        return Path(name)
    if name not in target_names():
        raise InputError(f"There is no target '{name}'. {suggest(name, target_names())}")
    return resource_path("targets", f"{name}.toml")


def describe_target(name: str) -> tuple[Description, str | None]:
    """What its file says, unchecked against its family, and the digest of the facts that were validated."""
    path = target_path(name)
    return _read_description(path) if is_target_file(name) else (_bundled(name), None)


def load_target(name: str, overrides: Mapping[str, Any] | None = None) -> AnyTarget:
    path = target_path(name)
    description, digest = describe_target(name)
    if description.family not in _FAMILIES:
        raise InputError(
            f"{path.name}: there is no family '{description.family}'. {suggest(description.family, _FAMILIES)}"
        )
    class_name, base = _FAMILIES[description.family]
    family: type[AnyTarget] = getattr(import_module(f"nnstudio.targets.{description.family}.target"), class_name)
    values = _bundled(base).parameters | description.parameters
    parameters = validated(family.parameters_type, values, path.name)
    if overrides:
        parameters = validated(family.parameters_type, {**values, **overrides}, f"Parameters of {description.name}")
    if digest is None:
        # The known error holds for the numbers that were validated, and a copied file inherits it unchanged.
        twins = [_bundled(each) for each in target_names() if _bundled(each).known_error == description.known_error]
        checked = next((each.parameters for each in twins if each.family == description.family), values)
        digest = facts_digest(validated(family.parameters_type, checked, path.name))
    return family(description, parameters, facts_digest(parameters) != digest)


def facts_digest(parameters: Parameters) -> str:
    """Changes with any parameter that is not the user's to choose."""
    facts = {key for key, field in type(parameters).model_fields.items() if origin_of(field) != "setting"}
    text = json.dumps(parameters.model_dump(mode="json", include=facts), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@cache
def _bundled(name: str) -> Description:
    return _read_description(target_path(name))[0]


def _read_description(path: Path) -> tuple[Description, str | None]:
    values = read_versioned(path, "target", FORMAT_VERSION)
    digest = values.pop(DIGEST_KEY, None)
    return validated(Description, values, path.name), digest
