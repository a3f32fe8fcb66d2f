from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractButton


def click_in(qtbot, parent, text):
    """Clicks the visible button whose text holds `text`."""
    qtbot.wait(1)  # buttons that were just added are shown by the event loop
    button = next(each for each in parent.findChildren(QAbstractButton) if text in each.text() and each.isVisible())
    qtbot.mouseClick(button, Qt.MouseButton.LeftButton)
