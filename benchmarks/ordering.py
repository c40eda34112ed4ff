"""Measures the figures on orders in docs/results.md.

python -m benchmarks.ordering DATA paper      cost, stock and stock-outs against a fixed reorder point
python -m benchmarks.ordering DATA SET        the service given for the service asked, and the stock that it takes
python -m benchmarks.ordering DATA SET fill   the fill rate given for the fill rate asked

DATA is a folder with store_item.parquet, m5_foods.parquet, favorita.parquet and bakery.parquet.
"""

import sys
from datetime import date
from pathlib import Path

import numpy as np

from restock.contract.settings import Settings
from restock.files.history import read_history
from restock.files.sources import Sources
from restock.studies.simulation.scores import score
from restock.studies.simulation.setup import prepare

STARTS = {
    "favorita": date(2015, 4, 6),
    "store_item": date(2017, 1, 1),
    "m5_foods": date(2015, 5, 25),
    "bakery": date(2022, 1, 3),
}
PAPER_TERMS = Settings(review_days=1, holding_cost=1.8, order_cost=45, stockout_cost=12, service_level=0.95)
PAPER_SERIES = [("1", "1"), ("5", "27"), ("8", "43")]
ROLLING_LEVELS = (0.5, 0.7, 0.8, 0.9, 0.95, 0.99, 0.999, 0.9999, 0.999999)


def prepared(data: Path, name: str, settings: Settings):
    return prepare(read_history(Sources([data / f"{name}.parquet"]), settings, follow_period=True), STARTS[name])


def paper(data: Path) -> None:
    simulation = prepared(data, "store_item", PAPER_TERMS)
    case, plays = simulation.case, {name: simulation.play(name) for name in ("restock", "fixed", "rolling")}
    parts = {"all": slice(None)} | {
        "store {}, item {}".format(*key): slice(row := case.keys.index(key), row + 1) for key in PAPER_SERIES
    }
    for label, rows in parts.items():
        fixed = score("fixed", case, plays["fixed"], rows)
        for name in ("restock", "rolling"):
            each = score(name, case, plays[name], rows)
            print(
                f"{label}, {name}: cost {each.cost / fixed.cost - 1:+.1%}, "
                f"stock {each.mean_stock / fixed.mean_stock - 1:+.2%}, "
                f"stock-out periods {each.stockout_periods} against {fixed.stockout_periods}, "
                f"cycle service {each.cycle_service:.1%}, fill rate {each.fill_rate:.2%}"
            )


def service(data: Path, name: str) -> None:
    simulation = prepared(data, name, Settings())

    def at(level: float, policy: str):
        return score(policy, simulation.case, simulation.at_service_level(level).play(policy))

    rolling = sorted((each.fill_rate, each.mean_stock) for each in (at(level, "rolling") for level in ROLLING_LEVELS))
    for level in (0.9, 0.95, 0.99):
        ours = at(level, "restock")
        needed = np.interp(ours.fill_rate, *zip(*rolling, strict=True))
        print(
            f"{name}, asked {level:.0%}: cycle service {ours.cycle_service:.1%}, fill rate {ours.fill_rate:.2%}, "
            f"stock {ours.mean_stock:,.0f}; rolling needs {'over ' * (ours.fill_rate > rolling[-1][0])}{needed:,.0f}",
            flush=True,
        )


def fill(data: Path, name: str) -> None:
    for asked in (0.9, 0.95, 0.98):
        simulation = prepared(data, name, Settings(fill_rate=asked))
        given = score("restock", simulation.case, simulation.play("restock"))
        print(f"{name}, asked {asked:.0%}: fill rate {given.fill_rate:.2%}, stock {given.mean_stock:,.0f}", flush=True)


if __name__ == "__main__":
    folder, study = Path(sys.argv[1]), sys.argv[2]
    paper(folder) if study == "paper" else (fill if sys.argv[3:] == ["fill"] else service)(folder, study)
