from datetime import date, timedelta

import pytest

from restock.contract.errors import InputError
from restock.contract.settings import Settings
from restock.files.history import read_history
from restock.files.sources import Sources
from restock.planning.counting import count_months


def days(first, last, step=1):
    start = date.fromisoformat(first)
    return [start + timedelta(n) for n in range(0, (date.fromisoformat(last) - start).days + 1, step)]


def steady(location, first, last, step=1):
    """Ten units a day."""
    return [f"{day},{location},a,{10 * step}" for day in days(first, last, step)]


@pytest.fixture
def counted(tmp_path):
    def count(rows, header="date,location,sku,quantity", period="day", **options):
        path = tmp_path / "sales.csv"
        path.write_text("\n".join([header, *rows]))
        sources = Sources([path], tickets=True)
        history = read_history(sources, Settings(period=period), follow_period=True, allow_monthly=True)
        return count_months(history, **options)

    return count


@pytest.mark.parametrize(("step", "period"), [(1, "day"), (1, "week"), (7, "day")])
def test_incomplete_first_and_last_months_are_left_out(counted, step, period):
    months, notes = counted(steady("x", "2024-01-15", "2024-05-12", step), period=period)
    assert months.dates() == [date(2024, 2, 1), date(2024, 3, 1), date(2024, 4, 1)]
    assert months.counts.tolist() == [[290, 310, 300]]
    assert [note.split(" is incomplete")[0] for note in notes] == ["January 2024", "May 2024"]


def test_a_month_that_lacks_a_day_or_two_counts_for_the_days_it_has(counted):
    months, _ = counted(steady("x", "2024-01-03", "2024-03-30"))
    assert months.days.tolist() == [[29, 29, 30]]
    assert months.whole_counts().tolist() == [[310, 290, 310]]


@pytest.mark.parametrize("dates", [("01-01", "02-01", "03-01", "04-01"), ("01-31", "02-29", "03-31", "04-30")])
def test_monthly_totals_are_whole_months(counted, dates):
    months, notes = counted([f"2024-{day},x,a,{100 + n}" for n, day in enumerate(dates)])
    assert (months.counts.tolist(), months.days.tolist(), notes) == ([[100, 101, 102, 103]], [[31, 29, 31, 30]], [])


def test_a_location_is_unobserved_until_its_first_whole_month(counted):
    rows = steady("old", "2024-01-01", "2024-04-30") + steady("young", "2024-02-20", "2024-04-30")
    months, notes = counted(rows + steady("newest", "2024-04-20", "2024-04-30"))
    assert months.locations == ["old", "young"]
    assert months.days[1].tolist() == [0, 0, 31, 30]
    assert "newest" in notes[0]


def test_a_location_whose_export_stops_early_has_no_slump(counted):
    months, notes = counted(steady("x", "2024-01-01", "2024-03-31") + steady("y", "2024-01-01", "2024-03-20"))
    assert months.days.tolist() == [[31, 29, 31], [31, 29, 0]]
    assert not months.closed().any()
    assert "March 2024" in notes[0]


def test_a_location_that_has_stopped_is_closed_and_one_that_came_back_is_not(counted):
    back = steady("back", "2024-01-01", "2024-01-31") + steady("back", "2024-04-01", "2024-06-30")
    months, _ = counted(back + steady("gone", "2024-01-01", "2024-04-30"))
    assert months.shut.astype(int).tolist() == [[0, 1, 1, 0, 0, 0], [0, 0, 0, 0, 1, 1]]
    assert months.closed().tolist() == [False, True]


def test_a_yearly_closure_is_no_closing_down(counted):
    summers = [row for year in (2022, 2023, 2024) for row in steady("beach", f"{year}-01-01", f"{year}-10-31")]
    months, _ = counted(summers + steady("town", "2022-01-01", "2024-12-31"))
    assert months.shut_every_year()[0].tolist() == [False] * 10 + [True] * 2
    assert not months.closed().any()


def test_a_slow_sellers_empty_months_are_real_zeros(counted):
    slow = [f"{day},x,slow,1" for day in ("2024-01-01", "2024-03-09")]
    months, _ = counted(steady("x", "2024-01-01", "2024-05-31") + slow, sku="slow")
    assert months.counts.tolist() == [[1, 0, 1, 0, 0]]
    assert months.days.all()


@pytest.mark.parametrize(
    ("options", "a_day"),
    [
        ({}, 14),
        ({"category": "Bread"}, 9),
        ({"sku": "bun"}, 7),
        ({"measure": "orders"}, 3),
        ({"measure": "orders", "category": "Bread"}, 2),
    ],
)
def test_units_or_orders_are_counted_for_everything_a_category_or_an_sku(counted, options, a_day):
    lines = ("bun,3,Bread,1", "loaf,2,Bread,1", "bun,4,Bread,2", "tea,5,Drink,3", "tea,6,Drink,3", "tea,-6,Drink,4")
    rows = [f"{day},{line}" for day in days("2024-04-01", "2024-04-30") for line in lines]
    assert counted(rows, "date,sku,quantity,category,ticket", **options)[0].counts.tolist() == [[30 * a_day]]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sku": "A"}, "no SKU 'A'.*'a'"),
        ({"category": "Bread"}, "needs a category column"),
        ({"measure": "orders"}, "needs a ticket column"),
        ({"sku": "a", "category": "Bread"}, "not both"),
        ({}, "no whole month"),
    ],
)
def test_what_cannot_be_counted_is_refused_with_its_cause(counted, options, cause):
    with pytest.raises(InputError, match=cause):
        counted(steady("x", "2024-01-05", "2024-01-20"), **options)
