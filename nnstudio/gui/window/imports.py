"""Bringing in a vendor's file, from disk or from the clipboard."""

from typing import TYPE_CHECKING

from nnstudio.files import read_text
from nnstudio.gui import file_dialogs
from nnstudio.gui.results.utilization import UtilizationPanel

if TYPE_CHECKING:
    from nnstudio.gui.window.studio import Studio

_FILTER = "Utilization tables and model scripts (*.txt *.log *.alls)"


def ask_and_import(studio: "Studio") -> None:
    if path := file_dialogs.ask_file(studio.shell, "Import a vendor's file", _FILTER):
        _shown_panel(studio).read(lambda: read_text(path), path.name)


def paste(studio: "Studio") -> None:
    _shown_panel(studio).paste()


def _shown_panel(studio: "Studio") -> UtilizationPanel:
    studio.show_panel(UtilizationPanel.title)
    return studio.panel(UtilizationPanel)
