import pytest

from tests.engine.shop import Shop


@pytest.fixture
def shop():
    """Sells 20 a day, so its reorder point is a little over 280."""
    return Shop().trade(range(100), steady=True)
