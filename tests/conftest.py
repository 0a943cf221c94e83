import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real scenes, which may not be redistributed."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("LEVAR_DATA", default))
    if not folder.is_dir():
        pytest.skip(f"no real data in {folder}; set LEVAR_DATA")
    return folder
