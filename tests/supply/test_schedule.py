"""A supplier's calendar."""

from datetime import date

import pytest

from restock.contract.events import Item
from restock.supply.schedule import schedule_of, timing

MONDAY = date(2026, 7, 6).toordinal()


@pytest.mark.parametrize(
    ("terms", "weekday", "lead", "expected"),
    [
        ({"order_days": "mon, thu"}, 0, 2, (0, 2, 3)),
        ({"order_days": "mon, thu"}, 1, 2, (2, 4, 4)),
        ({"delivery_days": "fri"}, 0, 2, (0, 4, 7)),
        ({"delivery_days": "fri"}, 3, 2, (0, 8, 7)),
        ({"lead_time_working_days": 2}, 3, 2, (0, 4, 1)),
        ({"supplier_holidays": "2026-07-09 to 2026-07-28"}, 0, 2, (0, 2, 21)),
        ({"supplier_holidays": "2026-07-06 to 2026-07-15"}, 0, 2, (10, 12, 1)),
    ],
)
def test_when_an_order_is_taken_when_it_comes_and_how_long_it_must_last(terms, weekday, lead, expected):
    review = 0 if "order_days" in terms else 1
    assert timing(schedule_of(Item(sku="A", **terms), None), MONDAY + weekday, lead, review) == expected


def test_working_days_leave_out_the_countrys_public_holidays():
    item, before_bastille_day = Item(sku="A", lead_time_working_days=2), MONDAY + 7
    assert [timing(schedule_of(item, country), before_bastille_day, 2, 1).lead for country in (None, "FR")] == [2, 3]
