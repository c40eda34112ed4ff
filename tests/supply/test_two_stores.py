import pytest

from tests.supply.two_stores import Case, least_cost, restocks_cost


@pytest.mark.parametrize(
    "case", [Case((1, 1), 1, 9, 0.5), Case((3, 2), 1, 9, 1.0), Case((1, 1), 2, 9, 0.5), Case((1, 0.5), 2, 19, 0.8)]
)
def test_a_warehouse_and_two_stores_cost_within_three_percent_of_the_optimum(case):
    assert 0.999 < restocks_cost(case) / least_cost(case) < 1.03
