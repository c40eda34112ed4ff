from datetime import date

from typer.testing import CliRunner

from restock.cli.main import app
from tests.files.helpers import daily


def test_a_second_publish_cancels_what_has_left_the_list_and_closes_no_days(home, tmp_path):
    sales, orders = tmp_path / "sales.csv", tmp_path / "orders.csv"
    for first, listed in ((date(2026, 1, 7), "A,30,P1\nA,50,P2\n"), (date(2026, 1, 14), "A,50,P2\n")):
        sales.write_text(daily(7, first))
        orders.write_text(f"sku,quantity,po\n{listed}")
        command = ["publish", str(sales), "--open-orders", str(orders), "--period", "week"]
        assert CliRunner().invoke(app, command, env=home.environment, catch_exceptions=False).exit_code == 0
    events = home.read("events")
    assert {event["order_id"]: event["quantity"] for event in events if event["type"] == "order"} == {"P1": 0, "P2": 50}
    assert [(event["start"], event["end"]) for event in events if event["type"] == "closure"] == [
        ("2026-01-05", "2026-01-06")
    ]
