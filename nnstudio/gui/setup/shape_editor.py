"""One input's shape, with a box for each dimension."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit, QWidget

from nnstudio.errors import InputError
from nnstudio.gui.widgets import label, plain_tooltip, restyle, row
from nnstudio.units import parse_shape

_MOST_BOXES = 5


class ShapeEditor(QWidget):
    """An open dimension is given as its name. A shape of unknown or very high rank is typed into one box."""

    def __init__(self, name: str, dims: Sequence[int | str] | None) -> None:
        super().__init__()
        self.name = name
        self.setLayout(layout := row())
        layout.setSpacing(2)
        self._is_whole = dims is None or len(dims) > _MOST_BOXES
        if dims is None or self._is_whole:
            whole = "x".join(map(str, dims or ())) or "1x3x224x224"
            is_known = dims is not None and all(isinstance(dim, int) for dim in dims)
            self.boxes = [self._box(whole if is_known else "", whole, "The whole shape")]
        else:
            self.boxes = [
                self._box(str(dim), "", f"Axis {axis}")
                if isinstance(dim, int)
                else self._box("", dim, f"Axis {axis}: {dim}")
                for axis, dim in enumerate(dims)
            ]
        for box in self.boxes:
            if layout.count():
                layout.addWidget(label("×", "muted"))
            is_short = box.text().isdecimal() and len(box.text()) == 1
            layout.addWidget(box, 1 if is_short else 2)
        self._given = self._texts()

    @property
    def is_edited(self) -> bool:
        return self._texts() != self._given

    def keep_typing_of(self, earlier: "ShapeEditor") -> None:
        """For when another setting has loaded the model again before this shape was applied."""
        if (earlier.name, earlier._given) == (self.name, self._given):
            for box, text in zip(self.boxes, earlier._texts(), strict=True):
                box.setText(text)

    def shape(self) -> tuple[int, ...]:
        for box in self.boxes:
            text = box.text().strip()
            restyle(box, "invalid", not (text if self._is_whole else text.isdecimal() and int(text)))
        if wrong := [box for box in self.boxes if box.property("invalid")]:
            wrong[0].setFocus()
            raise InputError(f"Give each dimension of '{self.name}' a whole number above 0.")
        return parse_shape("x".join(self._texts()))

    def _texts(self) -> list[str]:
        return [box.text().strip() for box in self.boxes]

    def _box(self, text: str, hint: str, tip: str) -> QLineEdit:
        box = QLineEdit(text, placeholderText=hint, maxLength=80)
        box.setToolTip(plain_tooltip(tip))
        box.setMinimumWidth(28)
        box.setAlignment(Qt.AlignmentFlag.AlignCenter)
        box.setAccessibleName(f"{self.name}: {tip}")
        restyle(box, "invalid", not text)
        box.textChanged.connect(lambda typed: restyle(box, "invalid", not typed))
        return box
