"""Makes up shops, fits the blend's network to them, and writes its first weights: python -m scripts.train_blend

It takes about 20 minutes and 3 GB. Run it after any change to what the filters, candidates or traits work out.
With a third of the steps, the network doubts a steady seller far too much over a quarter.
"""

from concurrent.futures import ProcessPoolExecutor

import numpy as np

from restock.contract.arrays import Table
from restock.demand.training import WEIGHTS_FILE
from scripts.train_blend.fit import fit
from scripts.train_blend.lessons import lessons_of
from scripts.train_blend.shops import Maker

SHOPS, STEPS = 1200, 96_000


def lessons_of_seed(seed: int) -> Table:
    return lessons_of(Maker(seed).shop(), seed)


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        lessons = list(pool.map(lessons_of_seed, range(SHOPS)))
    np.save(WEIGHTS_FILE, fit(np.concatenate(lessons, dtype=lessons[0].dtype), STEPS))
