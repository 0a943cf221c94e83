import os
import uuid
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_data_folder(tmp_path_factory, monkeypatch):
    """No test sees the reviews that the user keeps, or those of another test."""
    monkeypatch.setenv("LEVAR_HOME", str(tmp_path_factory.getbasetemp() / uuid.uuid4().hex))


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real scenes, which may not be redistributed."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("LEVAR_DATA", default))
    if not folder.is_dir():
        pytest.skip(f"no real data in {folder}; set LEVAR_DATA")
    return folder
