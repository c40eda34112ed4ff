from datetime import UTC, date, datetime

import pytest

from restock.contract.errors import InputError
from restock.contract.events import Adjustment, Count, Delivery, Item, Order, Plan, Return, Sale
from restock.contract.settings import Location, Settings
from restock.engine.shard import Engine
from restock.files.history import read_history
from restock.files.sources import Sources
from restock.views.points import points
from tests.files.helpers import arrivals, daily, events, rejected

STOCK = "sku,on_hand\nA,9\n"
WEEKLY = Settings(period="week")


def test_files_make_one_sequence(read):
    history = read(
        daily(2),
        stock=STOCK,
        open_orders="sku,quantity,due\nA,4\n",
        items="sku,supplier,Lead time (days),service level\nA,Mill,3,98%\n",
        plans="sku,start,end,uplift\nA,2026-02-01,2026-02-03,1.5\n",
        deliveries="sku,ordered,received\nA,2025-12-01,2025-12-04\n",
    )
    assert arrivals(history) == [
        *((kind, "2026-01-05T00:00:00") for kind in ("Item", "Plan", "Delivery", "Sale")),
        ("Sale", "2026-01-06T00:00:00"),
        ("Order", "2026-01-06T23:59:59.999999"),
        ("Tick", "2026-01-07T00:00:00"),
        ("Count", "2026-01-07T00:00:00"),
    ]
    assert events(history, Item | Plan | Delivery | Order | Count) == [
        Item(sku="A", supplier="Mill", lead_time_days=3, service_level=0.98),
        Plan(sku="A", start="2026-02-01", end="2026-02-03", uplift=1.5),
        Delivery(sku="A", id="2025-12-01/2025-12-04#1", ordered="2025-12-01", received="2025-12-04"),
        Order(sku="A", order_id="open#1", quantity=4, placed_earlier=True),
        Count(sku="A", on_hand=9, time="2026-01-06T23:59:59.999999+00:00"),
    ]


@pytest.mark.parametrize("size", [1, 2, 7])
def test_batches_are_bounded_and_add_up_to_the_same_sequence(read, size):
    history = read(daily(20, skus="AB"), stock="sku,on_hand,date\nA,9,2026-01-08\nB,1,\n", items="sku,name\nA,Ale\n")
    batches = list(history.batches(size))
    assert max(len(batch.events) for batch in batches) == size
    assert [event for batch in batches for event in batch.events] == events(history)
    assert len(history) == 44


def test_a_line_leads_back_to_its_file(read):
    history = read(daily(2), stock="\n" + STOCK)
    (batch,) = history.batches()
    places = [history.reading.locate(batch.lines[n]) for n in (1, -1)]
    assert [(source.rpartition("/")[2], line) for source, line in places] == [("sales.csv", 3), ("stock.csv", 3)]


def test_two_identical_till_lines_are_two_sales(read):
    sales = events(read("date,ticket,sku,qty\n" + "2026-01-05 10:00,7,A,1\n" * 2 + "2026-01-05 10:00,7,B,1\n"), Sale)
    assert [(sale.sku, sale.id[-2:]) for sale in sales] == [("A", "#1"), ("A", "#2"), ("B", "#1")]


def test_exports_that_overlap_count_once(read):
    later = daily(6, date(2026, 1, 9), "AA")
    assert events(read(later, daily(7, skus="AA"))) == events(read(daily(10, skus="AA")))


def test_where_overlapping_exports_differ_the_later_is_believed(read):
    history = read(daily(3), daily(1, quantity=2))
    assert [sale.quantity for sale in events(history, Sale)] == [5, 5, 5]
    assert rejected(history) == [(2, "another file has a different quantity for this SKU and time")]


def test_returns_and_write_offs_are_not_demand(read):
    rows = ["A,-80,2", "A,80,2", "A,3,2", "A,-20,0", "A,6,0", "Bag,4,0"]
    history = read("date,sku,quantity,price\n" + "".join(f"2026-01-05,{row}\n" for row in rows))
    moves = [(type(event), event.quantity) for event in events(history, Sale | Return | Adjustment)]
    assert moves == [(Sale, 80), (Sale, 3), (Adjustment, -6), (Sale, 4), (Return, 80), (Adjustment, -20)]
    assert history.actuals().select("sku", "quantity").rows() == [("A", 3), ("Bag", 4)]


def test_a_stock_out_row_is_a_sale_of_nothing_from_an_empty_shelf(read):
    sales = events(read("date,sku,quantity,in_stock\n2026-01-05,A,0,no\n2026-01-06,A,1,\n"), Sale)
    assert [(sale.quantity, sale.in_stock) for sale in sales] == [(0, False), (1, True)]


def test_the_items_file_overrides_names_and_prices_in_the_sales(read):
    sales = "date,sku,qty,name,price\n2026-01-05,A,1,Old,2\n2026-01-06,A,1,New,3\n2026-01-06,A,-1,damaged,0\n"
    assert events(read(sales), Item) == [Item(sku="A", name="New", price=3)]
    assert events(read(sales, items="sku,name\nA,Ale\n"), Item) == [Item(sku="A", price=3), Item(sku="A", name="Ale")]


def test_a_history_cut_at_a_date_knows_nothing_later(read):
    cut = read("date,sku,qty,price\n2026-01-05,A,1,2\n2026-01-06,A,1,3\n", stock=STOCK).before(date(2026, 1, 6))
    assert [kind for kind, _ in arrivals(cut)] == ["Item", "Sale", "Tick"]
    assert events(cut, Item) == [Item(sku="A", price=2)]


def test_each_shop_is_counted_at_the_end_of_its_own_day(read):
    zones = Settings(timezone="Europe/Paris", locations={"ny": Location(timezone="America/New_York")})
    history = read(
        "date,store,sku,qty\n2026-01-05 09:00,ny,A,1\n2026-01-05 12:00,paris,A,1\n",
        stock="store,sku,on_hand\nny,A,1\nparis,A,1\n",
        settings=zones,
    )
    assert [time[5:16] for _, time in arrivals(history)[:3]] == ["01-05T11:00", "01-05T14:00", "01-06T05:00"]
    assert [count.time[5:19] for count in events(history, Count)] == ["01-06T04:59:59", "01-05T22:59:59"]


@pytest.mark.parametrize(
    ("counted", "as_of", "arrives"),
    [
        ("2026-01-22", "2026-01-22T23:59", "2026-01-25T00:00"),
        ("2026-01-22 08:00", "2026-01-22T08:00", "2026-01-25T00:00"),
        ("2026-03-01", "2026-01-24T23:59", "2026-01-25T00:00"),
        ("2026-01-10", "2026-01-10T23:59", "2026-01-10T23:59"),
    ],
)
def test_a_dated_count_is_as_of_its_day_but_never_later_than_the_sales(read, counted, as_of, arrives):
    history = read(daily(20), stock=f"sku,on_hand,date\nA,9,{counted}\n")
    assert events(history, Count)[0].time[:16] == as_of
    assert dict(arrivals(history))["Count"][:16] == arrives
    times = [time for _, time in arrivals(history)]
    assert times == sorted(times)


def test_daily_rows_that_stop_midweek_leave_the_week_open(read):
    assert dict(arrivals(read(daily(10), settings=WEEKLY)))["Tick"] == "2026-01-14T23:59:59.999999"
    assert dict(arrivals(read(daily(14), settings=WEEKLY)))["Tick"] == "2026-01-19T00:00:00"


def test_weekly_rows_are_never_read_as_days(read):
    with pytest.raises(InputError, match="--period week"):
        read(daily(3, step=7))
    history = read(daily(3, step=7), follow_period=True)
    assert (history.settings.period, dict(arrivals(history))["Tick"]) == ("week", "2026-01-26T00:00:00")


def test_monthly_totals_are_read_on_request_and_a_running_month_is_not_whole(read):
    months = "date,sku,qty\n2026-03-01,A,9\n2026-04-01,A,9\n2026-05-01,A,9\n"
    assert read(months, allow_monthly=True).through == date(2026, 5, 31)
    assert read(months + "2026-06-01,A,1\n", allow_monthly=True).through == date(2026, 5, 31)


def test_an_export_made_today_leaves_today_open_and_nothing_arrives_after_now(read):
    history = read(daily(2) + "2026-01-06 15:00,A,1\n", stock=STOCK, now=datetime(2026, 1, 6, 12, tzinfo=UTC))
    assert max(time for _, time in arrivals(history)) == "2026-01-06T12:00:00"
    assert events(history, Count)[0].time == "2026-01-06T15:00:00+00:00"


def test_a_last_day_that_stops_at_noon_stays_open(read):
    hours = [f"2026-01-{day:02} {hour}:00,A,1\n" for day in range(1, 30) for hour in range(10, 20)]
    assert dict(arrivals(read("date,sku,qty\n" + "".join(hours[:-7]))))["Tick"] == "2026-01-29T12:00:00"
    assert dict(arrivals(read("date,sku,qty\n" + "".join(hours))))["Tick"] == "2026-01-30T00:00:00"


def test_a_last_day_with_a_fraction_of_the_usual_totals_stays_open(read):
    history = read(daily(28, skus="ABCDE") + daily(1, date(2026, 2, 2), "ABCDE", quantity=1, header=""))
    assert dict(arrivals(history))["Tick"] == "2026-02-02T00:00:00"
    assert "partly" in history.reading.warnings[0]


def test_an_sku_with_no_sales_is_reported_with_its_near_match(read):
    history = read(daily(2, skus=["007", "BOLT-12"]), stock="sku,on_hand\n7,1\nBOLT12,1\n")
    assert "'7' (is it '007'?), 'BOLT12' (is it 'BOLT-12'?)" in history.reading.warnings[0]


def test_an_sku_that_the_file_has_too_is_no_near_match(read):
    history = read(daily(2, skus=["BOLT-12"]), stock="sku,on_hand\nBOLT-12,1\nBOLT-13,1\n")
    assert history.reading.warnings[0].endswith("no sales match the SKU 'BOLT-13'.")


def test_stock_that_cannot_be_placed_is_refused(read):
    sales = "date,store,sku,qty\n2026-01-05,north,A,1\n2026-01-05,south,A,1\n"
    with pytest.raises(InputError, match="none of the locations"):
        read(sales, stock="store,sku,on_hand\nS1,A,1\n")
    with pytest.raises(InputError, match="line 2: no location for 'A'"):
        read(sales, stock=STOCK)


def test_bins_add_up_but_a_row_pasted_twice_counts_once(read):
    history = read(daily(2), stock="sku,bin,on_hand\nA,x,4\nA,y,4\nA,y,4\n")
    assert [count.on_hand for count in events(history, Count)] == [8]


def log_of(*events):
    line = '{"type": "%s", "id": "%d", "sku": "A", "quantity": 1, "on_hand": 1, "time": %s}\n'
    return "".join(line % (kind, n, f'"{time}"' if time else "null") for n, (kind, time) in enumerate(events))


def test_an_event_with_no_time_is_not_dated_back_to_a_late_line_before_it(read):
    history = read(log_of(("sale", "2026-01-07T10:00"), ("sale", "2026-01-05T10:00"), ("count", None)), suffix="jsonl")
    assert ("Count", "2026-01-07T10:00:00") in arrivals(history)


def test_a_stock_file_covers_a_logs_events_after_its_last_sale(read):
    history = read(log_of(("sale", "2026-01-05T10:00"), ("receipt", "2026-01-07T10:00")), suffix="jsonl", stock=STOCK)
    assert [count.time for count in events(history, Count)] == ["2026-01-07T10:00:00+00:00"]


def test_the_columns_that_an_engine_takes_are_what_it_would_make_of_the_events(tmp_path):
    units, prices = [1, 2.5, -1, 1], ["", 0, 1.1]
    rows = [
        f"2026-03-{1 + n // 9:02} {8 + n % 9 // 2}:30,{'AB'[n % 2]},s{n % 3},{units[n % 4]},{prices[n % 3]}"
        for n in range(90)
    ]
    (sales := tmp_path / "sales.csv").write_text("\n".join(["date,sku,store,quantity,price", *rows, *rows[-2:]]))
    (stock := tmp_path / "stock.csv").write_text("sku,store,on_hand\nA,s0,5\n")
    history = read_history(Sources(sales=(sales,), stock=stock), Settings(timezone="Europe/Paris"))
    by_column, by_event = Engine(history.settings), Engine(history.settings)
    for batch in history.batches(25):
        assert by_column.apply(batch) == by_event.apply(batch._replace(events=list(batch.events)))
        assert by_column.state.ledger.entries().tobytes() == by_event.state.ledger.entries().tobytes()
    assert points(by_column) == points(by_event)
