"""Settings in a file: versioned TOML whose paths are relative, so that it moves with its folder."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from nnstudio.errors import InputError
from nnstudio.files import refuse_to_overwrite, write_atomically
from nnstudio.settings import ANY, COMPILE_FIELDS, Settings
from nnstudio.targets.catalog import is_target_file, load_target
from nnstudio.units import format_channels
from nnstudio.validation import read_versioned, validated

FORMAT_VERSION = 1
SUFFIX = ".nnstudio"
REPORT_FILE, PROJECT_FILE = "report.json", f"run{SUFFIX}"  # in a run's folder
_PATH_FIELDS = ("timings", "dump", "against", "mapping", "data", "labels")
_MERGED_FIELDS = (
    "dump_matches",
    "dump_encodings",
    "shapes",
    "fixed_inputs",
    "channel_axes",
    "parameters",
    "weight_bits",
    "budgets",
)


def is_project(path: Path) -> bool:
    return path.suffix.lower() == SUFFIX


def project_behind(path: Path) -> Path:
    """A run's folder, or its report, stands for its project. Any other path is returned as it is."""
    project = (path.parent if path.name == REPORT_FILE else path) / PROJECT_FILE
    return project if os.path.isfile(project) else path


def require_separate(folder: Path, settings: Settings) -> None:
    """Pictures and tables written among samples or a dump would replace some, or be read as more of them."""
    if os.path.isdir(folder) and any(os.path.isdir(each) and folder.samefile(each) for each in settings.input_paths):
        raise InputError(f"{folder} holds the samples, labels or dump that are being read. Write to another folder.")


def open_settings(paths: Sequence[Path], overrides: Mapping[str, Any] | None = None) -> Settings:
    """Settings for some models or for one project, with `overrides` on top."""
    overrides, paths = dict(overrides or {}), [project_behind(path) for path in paths]
    if not any(map(is_project, paths)):
        return validated(Settings, {"models": paths, **overrides}, "Settings")
    if len(paths) > 1:
        raise InputError("A project cannot be combined with other files. List all the models in its 'models' key.")
    settings = read_project(paths[0])
    if overrides.get("target", settings.target) != settings.target:
        settings = for_target(settings, overrides["target"])
    if any(overrides.get(key, getattr(settings, key)) != getattr(settings, key) for key in COMPILE_FIELDS):
        settings = settings.changed(mapping=None)  # it was found for the project's own settings
    if "data" in overrides and not _is_within(overrides["data"], settings.data):
        settings = settings.changed(labels=None)  # they describe the project's own samples
    for key in _MERGED_FIELDS:
        if isinstance(overrides.get(key), dict) and ANY not in overrides[key]:
            overrides[key] = dict(getattr(settings, key)) | overrides[key]
    return settings.changed(**overrides)


def for_target(settings: Settings, name: str) -> Settings:
    """Drops what only made sense on the previous target."""
    choices = load_target(name).weight_bit_choices
    bits = {layer: value for layer, value in settings.weight_bits.items() if value in choices}
    return settings.changed(target=name, parameters={}, chips=None, mapping=None, timings=None, weight_bits=bits)


def read_project(path: Path | str) -> Settings:
    path = Path(path)
    settings = validated(Settings, read_versioned(path, "project", FORMAT_VERSION), path.name)

    def anchored(stored: Path) -> str:
        return os.path.normpath(path.absolute().parent / os.path.expanduser(str(stored).replace("\\", "/")))

    return settings.changed(**_map_paths(settings, anchored))


def write_project(settings: Settings, path: Path | str) -> None:
    path = Path(path)
    refuse_to_overwrite(path, settings.input_paths)

    def relative(target: Path) -> str:
        try:
            return Path(os.path.relpath(target, path.parent)).as_posix()
        except ValueError:  # another drive, on Windows
            return target.absolute().as_posix()

    values = {"format_version": FORMAT_VERSION, "target": settings.target}
    values |= settings.model_dump(mode="json", exclude_defaults=True) | _map_paths(settings, relative)
    if settings.hpoc:
        values["hpoc"] = {output: format_channels(channels) for output, channels in settings.hpoc.items()}
    write_atomically(path, tomli_w.dumps(values))


def _is_within(path: Path | str | None, folder: Path | None) -> bool:
    return bool(path and folder and Path(path).resolve().is_relative_to(folder.resolve()))


def _map_paths(settings: Settings, convert: Callable[[Path], str]) -> dict[str, Any]:
    paths: dict[str, Any] = {name: convert(getattr(settings, name)) for name in _PATH_FIELDS if getattr(settings, name)}
    paths["models"] = [convert(model) for model in settings.models]
    if is_target_file(settings.target):
        paths["target"] = convert(Path(settings.target))
    return paths
