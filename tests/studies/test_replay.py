import csv
import gzip
import re
from datetime import date, timedelta

import pytest

from restock.contract.events import Count, Item, Sale, encode
from restock.contract.settings import Settings
from restock.demo import shop
from restock.files.history import read_history
from restock.files.sources import Sources
from restock.report.replay import CAPS, replay_report
from restock.studies.replay import replay
from tests.files.helpers import daily

CONTRACT = {
    "reorder_points": "location sku as_of daily_demand reorder_point order_up_to position",
    "order_now": "location sku name quantity supplier unit_cost on_hand needed_by reason",
    "reorders": "id time location sku quantity position reorder_point supplier needed_by reason",
    "anomalies": "date location sku kind observed expected z weight",
    "rejected": "line cause",
    "forecast": "location sku week quantity",
}


def table(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def test_with_no_stock_there_are_points_and_no_orders_and_the_summary_says_how_to_get_them(restock, tmp_path):
    code, said = restock("replay sales.csv --out out", sales=daily(120, quantity=10))
    assert code == 0
    assert "Assumed: lead time 7 days, review every 7 days, service level 0.95, 7 days' cover, no open orders." in said
    assert "--stock" in said
    for name, columns in CONTRACT.items():
        assert set(columns.split()) <= set((tmp_path / f"out/{name}.csv").read_text().splitlines()[0].split(","))
    (point,) = table(tmp_path / "out/reorder_points.csv")
    assert (140 <= float(point["reorder_point"]) < 200, point["position"]) == (True, "")
    assert table(tmp_path / "out/order_now.csv") == table(tmp_path / "out/reorders.csv") == []
    forecast = table(tmp_path / "out/forecast.csv")
    assert (forecast[0]["week"], len(forecast)) == ("2026-05-05", 8)
    assert float(forecast[0]["quantity"]) == pytest.approx(70, rel=0.1)


def test_an_order_list_given_back_as_open_orders_is_not_ordered_again(restock, tmp_path):
    skus = ["=A", "007"]
    restock(
        "replay sales.csv --stock stock.csv --out one", sales=daily(120, skus=skus), stock="sku,on_hand\n=A,3\n007,0\n"
    )
    assert sorted(line["sku"] for line in table(tmp_path / "one/order_now.csv")) == ["'=A", "007"]
    _, said = restock("replay sales.csv --stock stock.csv --open-orders one/order_now.csv --out two")
    assert table(tmp_path / "two/order_now.csv") == []
    assert "no open orders" not in said


def test_a_default_that_was_given_is_not_called_assumed(restock):
    _, said = restock(
        "replay sales.csv --items items.csv --service-level 0.9",
        sales=daily(9, skus="AB"),
        items="sku,lead time\nA,3\n",
    )
    assert "Assumed: lead time 7 days (for 1 series), review every 7 days, 7 days' cover" in said


def test_a_file_that_cannot_be_understood_exits_2_and_leaves_earlier_output(restock, tmp_path):
    restock("replay sales.csv --out out", sales=daily(9) + "2026-01-06,A,many\n")
    assert [(row["line"], row["record"]) for row in table(tmp_path / "out/rejected.csv")] == [
        ("11", "2026-01-06,A,many")
    ]
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    code, said = restock("replay sales.csv --out out", sales="a,b\n1,2\n")
    assert (code, "no date column" in said) == (2, True)
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_what_the_engine_rejects_is_traced_to_its_line(restock, tmp_path):
    sale = '{"type":"sale","id":"1","sku":"A","quantity":%d,"time":"2026-01-05T10:00:00Z"}\n'
    (tmp_path / "log.jsonl").write_text(sale % 1 + sale % 1 + sale % 2)
    restock("replay log.jsonl --out out")
    assert [(row["source"], row["line"]) for row in table(tmp_path / "out/rejected.csv")] == [("log.jsonl", "3")]


def test_a_log_of_sales_gives_the_same_points_as_a_table_of_them(restock, tmp_path):
    days = [date(2026, 1, 5) + timedelta(n) for n in range(30)]
    log = [Sale(id=str(day), time=str(day), sku="A", quantity=10) for day in days]
    (tmp_path / "log.jsonl").write_bytes(b"\n".join(map(encode, log)))
    restock("replay log.jsonl --out log")
    restock("replay sales.csv --out table", sales=daily(30, days[0], quantity=10))
    (from_log,), (from_table,) = (table(tmp_path / f"{name}/reorder_points.csv") for name in ("log", "table"))
    assert from_log == from_table
    assert float(from_log["daily_demand"]) == pytest.approx(10, rel=0.1)


def test_one_large_sale_in_an_open_week_orders_nothing_and_steady_ones_are_marked_as_little_evidence(restock, tmp_path):
    sales = daily(18, date(2026, 1, 5), quantity=10) + "2026-01-20,once,20000\n"
    sales += daily(4, date(2026, 1, 19), ["steady"], quantity=10, header="")
    stock = "sku,on_hand\nonce,0\nsteady,0\n"
    restock("replay sales.csv --stock stock.csv --period week --out out", sales=sales, stock=stock)
    (line,) = table(tmp_path / "out/order_now.csv")
    assert (line["sku"], "little history" in line["reason"]) == ("steady", True)


def test_a_new_item_with_an_expected_demand_is_ordered_before_any_sale(restock, tmp_path):
    log = [Item(sku="A", expected_daily_demand=10), Count(sku="A", on_hand=0, time="2026-01-05T10:00:00Z")]
    (tmp_path / "log.jsonl").write_bytes(b"\n".join(map(encode, log)))
    restock("replay log.jsonl --out out")
    assert float(table(tmp_path / "out/order_now.csv")[0]["quantity"]) > 140


@pytest.mark.parametrize(
    ("first", "last"), [(10, 25), (11, 25), (10, 18), (10, 11), (10, 14), (5, 28), (5, 8), (7, 9)], ids=str
)
def test_a_week_that_is_partly_in_the_file_counts_for_the_days_that_it_has(restock, tmp_path, first, last):
    """Weeks start on the 5th, the 12th and so on."""
    sales = daily(last - first + 1, date(2026, 1, first), quantity=10)
    restock("replay sales.csv --stock stock.csv --period week --out out", sales=sales, stock="sku,on_hand\nA,20\n")
    (point,) = table(tmp_path / "out/reorder_points.csv")
    allowed = 0.2 if last < 18 else 0.1  # One week alone is shrunk, as any new item's is.
    assert (float(point["daily_demand"]), point["status"]) == (pytest.approx(10, rel=allowed), "ok")
    assert table(tmp_path / "out/anomalies.csv") == table(tmp_path / "out/overstock.csv") == []
    assert len(table(tmp_path / "out/order_now.csv")) == 1


def test_a_shop_and_an_item_that_start_midweek_among_older_ones_sell_at_their_own_rate(restock, tmp_path):
    spans = {"old,A": (5, 28), "new,A": (17, 28), "old,B": (26, 28), "old,C": (26, 28)}
    sales = "".join(daily(b - a + 1, date(2026, 1, a), [key], quantity=10, header="") for key, (a, b) in spans.items())
    restock(
        "replay sales.csv --items items.csv --period week --out out",
        sales="date,store,sku,quantity\n" + sales,
        items="sku,expected_daily_demand\nC,40\n",
    )
    demand = [float(point["daily_demand"]) for point in table(tmp_path / "out/reorder_points.csv")]
    assert demand == pytest.approx([10, 10, 10, 40], rel=0.1)


def test_the_demo_tells_each_of_its_stories(tmp_path):
    results = replay(read_history(shop.write_shop(tmp_path, date(2025, 10, 1)), Settings()))
    recent = {(each.sku, each.kind) for each in results.anomalies if each.date > date(2025, 8, 20)}
    assert {(shop.SPIKED, "spike"), (shop.SHIFTED, "spike")} <= recent
    demand = {point.sku: point.daily_demand for point in results.points}
    assert demand[shop.SPIKED] < 15  # it sells 12 a day
    assert demand[shop.SHIFTED] > 25  # it sold 11 a day, and now 35
    assert (shop.SOLD_OUT, "drop") not in recent
    assert [point.sku for point in results.uncounted()] == [shop.UNCOUNTED]
    assert shop.DROPPED in {line.sku for line in results.surplus}
    assert [line.id for line in results.overdue] == ["PO-1033"]
    assert {(line.source, line.location) for line in results.transfers} == {(shop.WAREHOUSE, shop.SHOP)}
    assert shop.WAREHOUSE in {line.location for line in results.orders}
    assert demand["SNK-01"] > 29  # it sells 28 a day, and 4 more in picnic boxes
    page = replay_report(results)
    assert page.index(shop.UNCOUNTED) < page.index("Order now") < page.index(results.orders[0].sku)


def test_the_demo_says_where_its_report_is(restock, tmp_path):
    code, said = restock("demo")
    assert (code, "restock-demo/report.html" in said) == (0, True)
    assert "<svg" in (tmp_path / "restock-demo/report.html").read_text(encoding="utf-8")


def test_the_report_is_capped_loads_nothing_and_keeps_names_as_text(restock, tmp_path):
    skus = [f"<img src=x>{n}" for n in range(700)]
    stock = "sku,on_hand\n" + "".join(f"{sku},0\n" for sku in skus)
    restock("replay sales.csv --stock stock.csv --out out", sales=daily(15, skus=skus), stock=stock)
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert f"The first {CAPS['lines']} of 700 are shown" in page
    assert page.count("<svg") == CAPS["charts"] + 2 * CAPS["stock charts"] + CAPS["sellers"]
    assert "&lt;img src=x&gt;" in page
    assert "<img" not in page
    assert not re.search(r'<[^>]* (src="|href="(?!#|data:))|@import|url\(', page)


def test_a_cancelled_order_and_write_offs_in_real_invoice_lines_are_not_demand(shared_data, tmp_path):
    header, *lines = gzip.decompress((shared_data / "online_retail_lines.csv.gz").read_bytes()).decode().splitlines()
    chosen = [line for line in lines if line.split(",")[1] in ("23843", "84826", "85123A")]
    next_week = "581600,23843,PAPER CRAFT,1,2011-12-12 09:00:00,2.08,France"  # so that the period closes and is learned
    (tmp_path / "lines.csv").write_text("\n".join([header, *chosen, next_week]))
    history = read_history(Sources([tmp_path / "lines.csv"]), Settings())
    sold = {(sku, day): quantity for day, _, sku, quantity in history.actuals().iter_rows()}
    assert sold["23843", date(2011, 12, 9)] == 0
    assert ("84826", date(2011, 11, 25)) not in sold  # 12,540 units at a price of zero
    points = {(point.location, point.sku): point for point in replay(history).points}
    assert points["main", "23843"].daily_demand < 50
    assert points["main", "84826"].daily_demand < 50


def test_today_moves_the_plan_and_the_days_between_are_unknown_not_empty(restock, tmp_path):
    files = {"sales": daily(120, quantity=10), "stock": "sku,on_hand\nA,45\n"}
    restock("replay sales.csv --stock stock.csv --today 2026-06-01 --weeks 30 --out out", **files)
    (line,), forecast = table(tmp_path / "out/order_now.csv"), table(tmp_path / "out/forecast.csv")
    assert (line["order_on"], line["needed_by"]) == ("2026-06-01", "2026-06-05")
    assert (forecast[0]["week"], len(forecast)) == ("2026-06-01", 30)
    assert float(forecast[0]["quantity"]) == pytest.approx(70, rel=0.1)


def test_a_shelf_that_will_be_empty_before_its_order_comes_is_in_running_out_and_the_report(restock, tmp_path):
    files = {"sales": daily(120, quantity=10), "stock": "sku,on_hand\nA,45\n"}
    orders = "sku,quantity,received,due,po\nA,2500,500,2026-07-01,PO-7\n"
    restock("replay sales.csv --stock stock.csv --open-orders o.csv --lead-time-days 80 --out out", o=orders, **files)
    (gap,) = table(tmp_path / "out/running_out.csv")
    assert (gap["runs_out"], gap["next_delivery"], gap["expedite"]) == ("2026-05-09", "2026-07-01", "PO-7")
    assert float(gap["units_short"]) == pytest.approx(530, rel=0.1)
    assert float(table(tmp_path / "out/reorder_points.csv")[0]["position"]) == 2045
    assert "expedite order PO-7" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_accents_are_marked_for_excel_only_on_request(restock, tmp_path):
    files = {"sales": daily(30, skus="é"), "stock": "sku,on_hand\né,0\n"}
    assert "add --excel" in restock("replay sales.csv --stock stock.csv --out plain", **files)[1]
    assert "--excel" not in restock("replay sales.csv --stock stock.csv --out marked --excel")[1]
    plain, marked = ((tmp_path / folder / "order_now.csv").read_bytes() for folder in ("plain", "marked"))
    assert plain.startswith(b"location,") and marked == b"\xef\xbb\xbf" + plain
    assert (tmp_path / "marked/overdue.csv").read_bytes().startswith(b"location,")
    assert "Nothing to order" in restock("replay sales.csv --stock stock.csv --open-orders marked/order_now.csv")[1]


def test_the_summary_counts_the_oversized_orders_that_it_does_not_name(restock):
    rows = "".join(f"{sku},{{0}}\n" for sku in "ABCDEFGH")
    files = {"stock": "sku,on_hand\n" + rows.format(0), "items": "sku,min_order\n" + rows.format(9000)}
    _, said = restock("replay sales.csv --stock stock.csv --items items.csv", sales=daily(30, skus="ABCDEFGH"), **files)
    assert said.count("the minimum order is") == 5 and "3 more lines buy too much" in said


def test_a_copy_of_the_order_list_is_due_when_the_order_would_be(restock, tmp_path):
    files = {
        "sales": daily(28, quantity=20),
        "stock": "sku,on_hand\nA,0\n",
        "items": "sku,lead_time_days,review_days,shelf_life_days\nA,1,1,2\n",
    }
    command = "replay sales.csv --stock stock.csv --items items.csv"
    restock(f"{command} --out first", **files)
    (line,) = table(tmp_path / "first/order_now.csv")
    assert date.fromisoformat(line["due"]) - date.fromisoformat(line["order_on"]) == timedelta(1)
    assert "Nothing to order now" in restock(f"{command} --open-orders first/order_now.csv --out again")[1]


def test_an_empty_shelf_that_would_sell_next_to_nothing_is_not_running_out(restock, tmp_path):
    files = {
        "sales": daily(28, skus="AB"),
        "stock": "sku,on_hand\nA,0\nB,0\n",
        "items": "sku,lead_time_days,review_days,shelf_life_days\nA,1,1,2\nB,1,1,2\n",
        "plans": "sku,start,end,daily_demand\nB,2026-02-02,2026-12-31,0.01\n",
    }
    restock("replay sales.csv --stock stock.csv --items items.csv --plans plans.csv --out out", **files)
    assert [line["sku"] for line in table(tmp_path / "out/running_out.csv")] == ["A"]
