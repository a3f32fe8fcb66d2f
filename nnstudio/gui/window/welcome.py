"""The page that shows until a model is open."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QLabel, QWidget

from nnstudio.files import resource_path
from nnstudio.gui.widgets import ElidedLabel, button, column, icon_button, label, row
from nnstudio.gui.window.files import Files

_WIDTH_PX = 560
_STEPS = (
    ("Crop", "Select an edge or a node and press S or E, to start or end the accelerator's part there."),
    ("Compile", "Fit, FPS, latency and utilization are estimated again after every edit."),
    ("Simulate", "Run your samples in the chip's arithmetic, and see where accuracy goes."),
)


class Welcome(QWidget):
    def __init__(self, files: Files) -> None:
        super().__init__()
        logo = QLabel()
        logo.setPixmap(QIcon(str(resource_path("style", "nnstudio.svg"))).pixmap(48, 48))
        self.example_button = button("Open the example", files.open_example, "A small trained detector, with samples")
        self.open_button = button("Open a model…", files.ask_and_open, "An ONNX file, or a project", primary=True)
        page = column(
            row(logo, label("nnstudio", "brand"), None),
            label("Does it fit? How fast is it? Where does accuracy go?", "title"),
            label("Answers for edge neural accelerators, in seconds, in your model's own names.", "muted"),
        )
        page.addSpacing(14)
        page.addLayout(row(self.open_button, self.example_button, label("or drop a file here", "muted"), None))
        page.addSpacing(18)
        for title, text in _STEPS:
            heading = label(title, "heading")
            heading.setFixedWidth(70)
            page.addLayout(row(heading, label(text, "muted"), None))
        if recent := files.recent:
            page.addSpacing(18)
            page.addWidget(label("Recent", "heading"))
        for path in recent:
            link = icon_button("file-outline", str(path), partial(files.open, [path]), path.name.replace("&", "&&"))
            page.addLayout(row(link, ElidedLabel(str(path.parent), "muted", Qt.TextElideMode.ElideMiddle), None))
        sheet = QWidget(maximumWidth=_WIDTH_PX + 80, minimumWidth=_WIDTH_PX)
        sheet.setLayout(page)
        self.setLayout(column(None, row(None, sheet, None), None))
