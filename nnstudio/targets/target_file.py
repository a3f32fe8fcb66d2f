"""Write a target as a file of the user's own."""

from pathlib import Path

import tomli_w

from nnstudio.errors import InputError
from nnstudio.files import resource_path, write_atomically
from nnstudio.targets.base import AnyTarget
from nnstudio.targets.catalog import DIGEST_KEY, FORMAT_VERSION, facts_digest


def check_target_path(path: Path) -> None:
    if path.suffix.lower() != ".toml":
        raise InputError(f"A target's file ends in .toml, and {path.name} does not. Choose another name.")
    if path.resolve().parent == resource_path("targets").resolve():
        raise InputError(f"{path.parent} holds the bundled targets. Choose another folder.")


def write_target(target: AnyTarget, path: Path) -> None:
    """It takes the file's name, and every parameter is written, so that it needs no other file."""
    check_target_path(path)
    values = {"format_version": FORMAT_VERSION, DIGEST_KEY: facts_digest(target.parameters)}
    values |= target.description.model_dump(mode="json", exclude_none=True)
    values |= {"name": path.stem, "parameters": target.parameters.model_dump(mode="json")}
    write_atomically(path, tomli_w.dumps(values))
