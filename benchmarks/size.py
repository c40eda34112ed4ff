"""`restock replay` on generated histories of growing size, beside the time that polars takes to read and sum each.

python -m benchmarks.size 3000x183 30000x183 3000x1826 30000x1826    (series by days, a row for each)
python -m benchmarks.size ../shared/data/store_item.csv.gz
"""

import os
import subprocess
import sys
import time
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

STORES = 10
END = date(2025, 12, 28)
WEEK = np.array([0.9, 0.85, 0.85, 0.9, 1.05, 1.25, 1.2])
PEER = "import sys, polars as pl; pl.scan_csv(sys.argv[1]).group_by(pl.nth(1, 2)).agg(pl.nth(3).sum()).collect()"


def write_history(folder: Path, series: int, days: int) -> None:
    """A supermarket chain, mostly of slow sellers. The sales are in order of series, so they have to be sorted."""
    random = np.random.default_rng(0)
    dates = pl.date_range(END - timedelta(days - 1), END, eager=True)
    season = WEEK[dates.dt.weekday() - 1] * (1 + 0.2 * np.sin(2 * np.pi * dates.dt.ordinal_day().to_numpy() / 365))
    rates = random.lognormal(-0.5, 1.2, series)
    keys = pl.DataFrame({"store": [f"S{n % STORES}" for n in range(series)], "item": np.arange(series) // STORES})
    with (folder / "sales.csv").open("wb") as file:
        for first in range(0, series, 500):
            mean = rates[first : first + 500, None] * season
            sold = random.poisson(mean * random.gamma(4, 1 / 4, mean.shape))
            rows = keys.slice(first, 500).join(dates.to_frame("date"), how="cross", maintain_order="left_right")
            rows.select("date", "store", "item", quantity=sold.ravel()).write_csv(file, include_header=not first)
    keys.with_columns(on_hand=random.poisson(rates * 30)).write_csv(folder / "stock.csv")


def measure(*command: object) -> tuple[float, float, float]:
    """Seconds on the clock and of CPU, and the peak of memory in GB."""
    start = time.monotonic()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.monotonic() - start, usage.ru_utime + usage.ru_stime, peak / 1e9


def main(cases: list[str]) -> None:
    restock = Path(sys.executable).with_name("restock")
    print(f"restock --help: {min(measure(restock, '--help')[0] for _ in range(5)):.2f} s")
    with TemporaryDirectory() as name:
        folder = Path(name)
        measure(restock, "demo", "--out", folder / "demo")  # compiles, if this is the first run
        for case in cases:
            sales, stock = Path(case), []
            if not sales.exists():
                write_history(folder, *map(int, case.split("x")))
                sales, stock = folder / "sales.csv", ["--stock", folder / "stock.csv"]
            wall, cpu, peak = measure(restock, "replay", sales, *stock, "--out", folder)
            peer = measure(sys.executable, "-c", PEER, sales)[0]
            report = (folder / "report.html").stat().st_size / 1e6
            print(
                f"{case}: {wall:.1f} s, {cpu:.1f} s of CPU, {peak:.2f} GB, report {report:.1f} MB; polars {peer:.1f} s"
            )


if __name__ == "__main__":
    main(sys.argv[1:] or ["3000x183", "30000x183", "3000x1826"])
