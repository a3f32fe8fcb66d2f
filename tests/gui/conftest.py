import sys

import pytest
from PySide6.QtCore import QCoreApplication, QEvent, QSettings, QStandardPaths

from nnstudio.gui import file_dialogs
from nnstudio.gui.relay import make_document


@pytest.fixture(autouse=True)
def private_preferences(qapp, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    QStandardPaths.setTestModeEnabled(sys.platform != "linux")
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(tmp_path / "preferences"))
    qapp.setOrganizationName("nnstudio")


@pytest.fixture
def document(qapp):
    made = make_document()
    yield made
    made.jobs.close()


@pytest.fixture
def settle(qtbot):
    """Waits until a document's jobs have all ended."""
    return lambda document: qtbot.waitUntil(lambda: not document.jobs.is_running(), timeout=60_000)


@pytest.fixture
def studio(qtbot):
    """The whole window, shown. Closing it at the end asks no questions."""
    from nnstudio.gui.shell import Shell

    shell = Shell()
    shell.resize(1366, 768)
    made = shell.fill()
    with qtbot.waitActive(shell):
        shell.show()
        shell.activateWindow()
    yield made
    shell.may_close = lambda: True
    shell.close()
    shell.deleteLater()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


@pytest.fixture
def answer_paths(monkeypatch):
    """Every file dialog answers with the path last given to the returned function."""

    def answer(path):
        monkeypatch.setattr(file_dialogs, "ask_files", lambda *_: [path])
        for name in ("ask_file", "ask_folder", "ask_save_path"):
            monkeypatch.setattr(file_dialogs, name, lambda *_: path)

    return answer
