"""Numbers, shapes and lists as people read and type them."""

import math
import re
from collections.abc import Iterable, Sequence

from nnstudio.errors import InputError

UNKNOWN = "unknown"
_MAX_CHANNEL = 1_000_000


def _scaled(value: float, steps: Sequence[tuple[float, str]]) -> str:
    size, unit = next((step for step in steps if abs(value) >= step[0]), steps[-1])
    number = value / size
    return (f"{number:,.0f}" if abs(number) >= 99.95 else f"{number:.3g}") + unit


def format_bytes(count: float) -> str:
    return _scaled(count, ((1e9, " GB"), (1e6, " MB"), (1e3, " kB"), (1, " B")))


def format_count(count: float | None) -> str:
    return UNKNOWN if count is None else _scaled(count, ((1e12, " T"), (1e9, " G"), (1e6, " M"), (1e3, " k"), (1, "")))


def format_time(seconds: float | None) -> str:
    return UNKNOWN if seconds is None else _scaled(seconds, ((1, " s"), (1e-3, " ms"), (1e-6, " µs")))


def format_fps(fps: float | None) -> str:
    return f"{UNKNOWN} FPS" if fps is None else _scaled(fps, ((1, " FPS"),))


def format_db(decibels: float) -> str:
    if math.isnan(decibels):
        return "not scored"
    return "exact" if decibels == math.inf else f"{decibels:.1f} dB"


def format_shape(dims: Sequence[int | None] | None) -> str:
    if dims is None:
        return "?"
    return "×".join("?" if dim is None else str(dim) for dim in dims) or "scalar"


def format_names(names: Iterable[str], shown: int = 6) -> str:
    listed = list(names)
    return ", ".join(listed[:shown]) + (f" and {len(listed) - shown} more" if len(listed) > shown else "")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_channels(channels: Iterable[int]) -> str:
    runs: list[list[int]] = []
    for channel in sorted(channels):
        if runs and channel == runs[-1][1] + 1:
            runs[-1][1] = channel
        else:
            runs.append([channel, channel])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)


def parse_channels(text: str) -> tuple[int, ...]:
    channels: set[int] = set()
    for part in re.findall(r"[^\s,;]+", re.sub(r"\s*(?:[-–]|\.\.)\s*", "-", text.strip().strip("[]()"))):
        match = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", part)
        if not match or not int(match[1]) <= int(match[2] or match[1]) < _MAX_CHANNEL:
            raise InputError(f"'{text}' is not a list of channels. Write it like 0-3,7.")
        channels.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    return tuple(sorted(channels))


def parse_shape(text: str) -> tuple[int, ...]:
    parts = re.findall(r"[^\sxX×*,;]+", text.strip().strip("[]()"))
    if not parts or not all(re.fullmatch(r"\d{1,12}", part) and int(part) > 0 for part in parts):
        raise InputError(f"'{text}' is not a shape. Write positive whole numbers, like 1x3x640x640.")
    return tuple(map(int, parts))


def parse_numbers(text: str) -> tuple[float, ...]:
    try:
        numbers = tuple(float(part) for part in re.findall(r"[^\s,;]+", text.strip().strip("[]()")))
    except ValueError:
        numbers = ()
    if not numbers or not all(map(math.isfinite, numbers)):
        raise InputError(f"'{text}' is not a list of numbers. Write it like 255 or 123.7,116.3,103.5.")
    return numbers


def format_work(nodes: int, macs: float | None) -> str:
    """Nodes that multiply nothing still take time, so "0 MACs" is left unsaid."""
    return plural(nodes, "node") + ("" if macs == 0 else f", {format_count(macs)} MACs")
