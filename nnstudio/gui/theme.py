"""The colours of the light and the dark theme."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Theme:
    is_dark: bool
    window: str
    panel: str
    canvas: str
    border: str
    text: str
    muted: str
    accent: str
    selection: str
    good: str
    warning: str
    bad: str


LIGHT = Theme(
    is_dark=False,
    window="#eef0f3",
    panel="#ffffff",
    canvas="#f8f9fb",
    border="#d3d8df",
    text="#1c232d",
    muted="#626d7c",
    accent="#1a66d2",
    selection="#d8e7fc",
    good="#0b7a5b",
    warning="#a85f00",
    bad="#c2351f",
)
DARK = Theme(
    is_dark=True,
    window="#1a1d23",
    panel="#23272f",
    canvas="#16181d",
    border="#383e49",
    text="#e3e7ed",
    muted="#98a2b1",
    accent="#5ea2ff",
    selection="#294367",
    good="#45c79f",
    warning="#f0ae43",
    bad="#ff7d66",
)

# Okabe and Ito's palette, which stays distinct for colour-blind readers.
CATEGORY_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#999999")
