"""A board's comparison as curves, as pairs of tensors and as saved pictures."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from nnstudio.accuracy.comparison import Comparison, Pair, compare
from nnstudio.accuracy.scores import by_channel
from nnstudio.gui.plots.base import Caption, save_slide
from nnstudio.gui.plots.diff import DiffPlot
from nnstudio.gui.plots.drift import DriftPlot, Point, Series
from nnstudio.pipeline.board.result import AGAINST, BOARD, CPU, EMULATION, Board
from nnstudio.progress import Progress

FAULTY_LAYER = "Faulty layer alone"
_PAIRS = ((CPU, BOARD), (EMULATION, BOARD), (AGAINST, BOARD), (CPU, AGAINST))


@dataclass(frozen=True, eq=False)
class Sides:
    board: Board
    names: tuple[str, str]
    values: tuple[Mapping[str, Any], Mapping[str, Any]]

    @property
    def tensors(self) -> list[str]:
        return [name for name in self.values[1] if name in self.values[0]]

    @property
    def foremost(self) -> str:
        fault, tensors = self.board.fault, self.tensors
        return fault.check.tensor if fault and fault.check.tensor in tensors else tensors[-1]

    def pair(self, tensor: str) -> Pair:
        arrays = self.values[0][tensor], self.values[1][tensor]
        return Pair(self.names, arrays, self.board.graph.tensors[tensor].channel_axis)


def sides_of(board: Board) -> dict[str, Sides]:
    """By title, the most telling first. Only those that have a tensor in common."""
    found = {}
    if board.fault:
        check = board.fault.check
        values = {check.tensor: check.expected}, {check.tensor: check.actual}
        found[FAULTY_LAYER] = Sides(board, ("CPU on the board's inputs", BOARD), values)
    for first, second in sorted(_PAIRS, key=lambda names: names != (board.baseline, BOARD)):
        if first in board.sides and second in board.sides:
            found[f"{first} and {second.lower()}"] = Sides(
                board, (first, second), (board.sides[first], board.sides[second])
            )
    return {title: sides for title, sides in found.items() if sides.tensors}


def worst_channel(pair: Pair) -> int:
    """The one with the most error, since on a single sample the lowest SQNR is that of an almost empty channel."""
    if pair.arrays[0].shape != pair.arrays[1].shape:
        return 0
    with np.errstate(all="ignore"):
        errors = by_channel(np.subtract(*pair.arrays, dtype=float), pair.channel_axis)
        return int(np.argmax(np.square(errors).sum(axis=(0, 2))))  # NaN counts as the most


def board_curves(board: Board) -> tuple[list[Point], list[Series]]:
    rows = board.rows
    points = [
        Point(
            each.layer.name,
            each.tensor,
            note="" if each.verdict == "ok" else each.verdict,
            is_faulty=each.verdict == "fault",
        )
        for each in rows
    ]
    levels = {
        "Board": [each.score.sqnr_db for each in rows],
        "Own": [None if each.explained_db is None else each.score.local_sqnr_db for each in rows],
        "Explained": [each.explained_db for each in rows],
    }
    if board.program:
        levels["Emulated"] = [each.emulation.sqnr_db if each.emulation else None for each in rows]
    return points, [Series(name, np.array(each, float)) for name, each in levels.items()]


def board_subject(board: Board) -> str:
    """The board is not known to be the target, so that is named only where its emulation is compared too."""
    return board.graph.name + (f" (emulation: {board.program.target.name})" if board.program else "")


def board_basis(board: Board) -> str:
    baseline = board.against.name if board.against else "the CPU"
    return f"{board.matched.name} against {baseline}, measured on {board.sample}"


def save_board_drift_picture(board: Board, path: Path) -> None:
    plot = DriftPlot()
    plot.show_series(*board_curves(board))
    verdict = f"first divergence at {board.first_divergence}" if board.fault else "no layer is at fault"
    save_slide(plot, path, Caption(f"The board's drift: {verdict}", f"{board_subject(board)} · {board_basis(board)}"))


def save_board_diff_picture(board: Board, comparison: Comparison, tensor: str, channel: int | None, path: Path) -> None:
    plot = DiffPlot()
    plot.show_comparison(comparison)
    which = "all channels" if channel is None else f"channel {channel}"
    title = f"{comparison.reference.name} against {comparison.other.name.lower()}: {tensor}, {which}"
    save_slide(
        plot, path, Caption(title, f"{board_subject(board)} · measured on {board.sample} · {comparison.summary}")
    )


def write_board_pictures(board: Board, folder: Path, progress: Progress) -> None:
    """On the GUI's thread."""
    progress.report("Drawing pictures")
    save_board_drift_picture(board, folder / "drift.png")
    if sides := next(iter(sides_of(board).values()), None):
        pair = sides.pair(sides.foremost)
        channel = worst_channel(pair)
        save_board_diff_picture(board, compare(pair, channel), sides.foremost, channel, folder / "diff.png")
