from restock.contract.events import Count, Item, Receipt, Sale
from tests.engine.shop import Shop


def test_a_full_shard_rejects_new_series_and_serves_the_rest(monkeypatch):
    monkeypatch.setattr("restock.engine.intake.MAX_SERIES", 2)
    shop, receipt = Shop(), Receipt(id="r", sku="C", quantity=1)
    strangers = [Sale(id="1", sku="C", quantity=1), receipt, receipt, Item(location="east", sku="A")]
    known = [Count(sku="A", on_hand=9), Item(sku="A", pack_size=6)]
    shop.send(0, *(Sale(id="1", sku=sku, quantity=1) for sku in "AB"), *strangers, *known)
    shop.sell(0.5, 2)
    assert shop.rejected == ["a new series, and this shard is at its limit of 2"] * len(strangers)
    assert shop.engine.series == [("main", "A"), ("main", "B")]
    assert shop.point().on_hand == 7
