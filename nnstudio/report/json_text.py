"""Reports as strict JSON."""

import json
import math
from pathlib import Path
from typing import Any

from nnstudio.files import write_atomically

REPORT_VERSION = 1
_JSON_INFINITY = 999.0  # JSON has no infinity, and only decibels reach it


def write_json(path: Path, report: dict[str, Any]) -> None:
    write_atomically(path, json_text(report) + "\n")


def json_text(value: Any) -> str:
    return json.dumps(_plain(value), indent=2, ensure_ascii=False)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else math.copysign(_JSON_INFINITY, value)
    return str(value) if isinstance(value, Path) else value
