import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets."""
    folder = os.environ.get("RGDL_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs real data: set RGDL_DATA to the folder that holds it")
    return Path(folder)
