"""What every number format for feature maps can do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np


class Format(ABC):
    """Formats are frozen dataclasses, so equal ones compare equal and their repr identifies them."""

    @property
    @abstractmethod
    def label(self) -> str: ...

    @abstractmethod
    def round(self, values: np.ndarray) -> np.ndarray:
        """A new float32 array of the values that the format would hand back."""

    @property
    def bounds(self) -> tuple[float, float] | None:
        """Where the format saturates, if it does so short of float32."""
        return None


@dataclass(frozen=True)
class Chain(Format):
    steps: tuple[Format, ...]

    @property
    def label(self) -> str:
        return " → ".join(step.label for step in self.steps)

    def round(self, values: np.ndarray) -> np.ndarray:
        for step in self.steps:
            values = step.round(values)
        return values

    @property
    def bounds(self) -> tuple[float, float] | None:
        known = [step.bounds for step in self.steps if step.bounds]
        return (max(low for low, _ in known), min(high for _, high in known)) if known else None
