"""`restock allocate` on 100,000 SKUs and a total of 10^9, beside largest-remainder rounding of the same forecast.

python -m benchmarks.allocate
"""

import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from restock.planning.apportion import closest, divergence

SKUS, TOTAL = 100_000, 10**9


def largest_remainder(forecast: np.ndarray) -> np.ndarray:
    remainders, whole = np.modf(forecast / forecast.sum() * TOTAL)
    whole[np.argsort(-remainders)[: TOTAL - int(whole.sum())]] += 1
    return whole.astype(np.int64)


def main() -> None:
    forecast = np.random.default_rng(0).lognormal(3, 2, SKUS)
    solvers = {"exact": lambda wanted: closest(wanted, np.ones(SKUS), TOTAL), "largest remainder": largest_remainder}
    for name, solve in solvers.items():
        start = time.process_time()
        quantities = solve(forecast)
        print(f"{name}: {time.process_time() - start:.2f} s of CPU, divergence {divergence(quantities, forecast):.4g}")
    with TemporaryDirectory() as folder:
        Path(folder, "f.csv").write_text("sku,quantity\n" + "".join(f"S{n},{x}\n" for n, x in enumerate(forecast)))
        for method in ("exact", "sample"):
            command = [Path(sys.executable).with_name("restock"), "allocate", "f.csv", f"--total={TOTAL}"]
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            subprocess.run([*command, f"--method={method}"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
            spent = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
            print(f"restock allocate --method {method}: {spent:.1f} s of CPU")


if __name__ == "__main__":
    main()
