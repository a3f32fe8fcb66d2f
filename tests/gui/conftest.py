import pytest
from PySide6.QtCore import QSettings, QStandardPaths

from nnstudio.gui.relay import make_document


@pytest.fixture(autouse=True)
def private_preferences(qapp, tmp_path):
    QStandardPaths.setTestModeEnabled(True)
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
