import os
from pathlib import Path

import pytest

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")


@pytest.fixture(scope="session")
def corpus():
    folder = os.environ.get("NNSTUDIO_CORPUS")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set NNSTUDIO_CORPUS to a folder of real models, photos and published figures")
    return Path(folder).resolve()
