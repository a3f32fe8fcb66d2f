"""Which choices to try. Only scores on the search's own samples steer it."""

from collections.abc import Sequence
from functools import cached_property

from nnstudio.pipeline.tuning.channels import hpoc_options
from nnstudio.pipeline.tuning.goal import Goal
from nnstudio.pipeline.tuning.ranking import Ranking
from nnstudio.pipeline.tuning.trials import Choice, Hpoc, Step, Trials

_FPS_SHARES = (1.0, 0.8, 0.5, 0.0)  # of the starting FPS: how much of it the widened layers have to leave
_MOST_COMPILES = 24  # for finding the steps that one FPS allows


class Search:
    def __init__(self, trials: Trials, goal: Goal) -> None:
        self._trials, self._goal = trials, goal
        can_narrow = 4 in trials.plan.target.weight_bit_choices
        self.narrowest = [(layer.name, 4) for layer in trials.plan.core if layer.has_kernel and can_narrow]

    @cached_property
    def options(self) -> list[Hpoc]:
        return hpoc_options(self._trials)

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking(self._trials, Choice(self.options[-1]))

    def for_speed(self) -> None:
        """The most precision that leaves the goal's FPS."""
        floor_fps = self._goal.value
        for hpoc in self.options:
            self._trials.point(Choice(hpoc))
            start = self._start(hpoc, floor_fps)
            if self._trials.point(start) and self._trials.fps(start) >= floor_fps:
                steps = self._affordable(start, self._raising(start), floor_fps)
                for count in (len(steps) // 2, len(steps)):
                    self._trials.point(start.after(steps[:count]))

    def for_accuracy(self, margin: float) -> None:
        """The least precision that beats the goal by `margin`."""
        for hpoc in self.options:
            start = self._start(hpoc, 0)
            if found := self._raise(start, margin):
                self._narrow(found, margin)
                if found == start:
                    return  # more channels would only cost more

    def _start(self, hpoc: Hpoc, floor_fps: float) -> Choice:
        plain = Choice(hpoc)
        return plain if self._trials.fps(plain) >= floor_fps else plain.after(self.narrowest)

    def _raising(self, start: Choice) -> list[Step]:
        return [*(self.ranking.raising(4, 8) if start.bits else ()), *self.ranking.raising(8, 16)]

    def _is_enough(self, choice: Choice, margin: float) -> bool:
        point = self._trials.point(choice)
        return point is not None and self._goal.surplus(point.searched, point.fps) >= margin

    def _raise(self, start: Choice, margin: float) -> Choice | None:
        if self._is_enough(start, margin):
            return start
        if (start_fps := self._trials.fps(start)) < 0:
            return None
        order = self._raising(start)
        widest = start.after(order)
        if self._trials.point(widest) and not self._is_enough(widest, margin):
            return None
        for share in _FPS_SHARES:
            steps = self._affordable(start, order, share * start_fps)
            if self._is_enough(start.after(steps), margin):
                return self._boundary(start, steps, len(steps), 0, margin)
        return None

    def _narrow(self, start: Choice, margin: float) -> None:
        bits = dict(start.bits)
        steps = [(name, 4) for name, _ in reversed(self.ranking.raising(4, 8)) if bits.get(name, 8) == 8]
        self._boundary(start, steps, 0, len(steps) + 1, margin)

    def _boundary(self, start: Choice, steps: Sequence[Step], enough: int, short: int, margin: float) -> Choice:
        """Bisects between a number of steps that is accurate enough and one that is not."""
        while abs(enough - short) > 1:
            middle = (enough + short) // 2
            if self._is_enough(start.after(steps[:middle]), margin):
                enough = middle
            else:
                short = middle
        return start.after(steps[:enough])

    def _affordable(self, start: Choice, order: Sequence[Step], floor_fps: float) -> list[Step]:
        """Skips the steps that would not fit or would fall below the FPS, trying many at once while that works."""
        taken: list[Step] = []
        place, stride = 0, len(order)
        for _ in range(_MOST_COMPILES):
            if not (chunk := order[place : place + stride]):
                break
            if self._trials.fps(start.after([*taken, *chunk])) >= floor_fps * (1 - 1e-9):
                taken += chunk
                place, stride = place + len(chunk), 2 * len(chunk)
            elif len(chunk) == 1:
                place += 1
            else:
                stride = len(chunk) // 2
        return taken
