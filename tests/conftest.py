from pathlib import Path

import pytest

pytest_plugins = ["tests.live.fixtures"]


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public sales data is not in ../shared/data")
    return folder
