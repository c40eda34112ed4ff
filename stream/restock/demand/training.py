"""The blend's network learns from how its forecasts turned out.

It starts from the weights in `blend.npy`, which `scripts/train_blend` fits to shops that it makes up. Then each Monday
the evidence on a sample of the shard's series is put by, and what they go on to sell is added to it.
Each week the network takes one step on a batch of those lessons, so it comes to know this business.
"""

from datetime import date
from functools import cache
from pathlib import Path

import numpy as np

from restock.contract.arrays import Bools, Floats, Ints, Table, as_bytes
from restock.demand import network, traits
from restock.demand.blend import BLOCK_ENDS, Evidence
from restock.demand.candidates import COUNT
from restock.demand.days import week_number
from restock.demand.loss import Outcomes, loss
from restock.demand.parameters import DEAD_DAYS, FEWEST_TO_TRAIN, LITTLE_EVIDENCE_DAYS, TRAINING_RATE, TRAINING_SAMPLE

WEIGHTS_FILE = Path(__file__).with_name("blend.npy")
DAYS_AHEAD = 91
_BLOCKS = BLOCK_ENDS.index(DAYS_AHEAD) + 1
_END_WEEKS = np.array(BLOCK_ENDS[:_BLOCKS]) // 7
_BATCH = 128
_ONE_STAYS_IN, _WEEKS_STAYED = 4, 56
"""Some lessons are kept for over a year, so that the network does not take the last season for the rule."""
_EAGER_STEPS = 104
"""After so many the network knows the business, and trains only every other week."""
_AVERAGED_STEPS = 8
"""Forecasts use the mean of the weights over about so many, which takes out the jitter of single steps."""
_BLUR = 0.3
"""Traits are blurred by noise of about this size while the network learns, so that it leans on no single one.
A steady series' are blurred less."""


def lesson_type(blocks: int) -> np.dtype[np.void]:
    """One forecast's evidence, with what then sold up to each block's end, where that is `known`."""
    return np.dtype(
        [
            ("series", "f2", traits.OF_SERIES),
            ("blocks", "f2", (blocks, traits.OF_BLOCK)),
            ("scales", "f4", traits.SCALES),
            ("totals", "f4", (blocks, COUNT + 1)),
            ("sold", "f4", blocks),
            ("known", "?", blocks),
            ("whole", "?"),
        ],
        align=True,
    )


_PENDING = np.dtype([("row", "i4"), ("week", "i4"), ("sold", "f4"), ("exposure", "f4"), ("stays", "?")], align=True)
"""Whose each lesson is, its first week, its sales so far, and its weeks' worth of trade in the block under way."""


def lessons_from(evidence: Evidence, whole: Bools) -> Table:
    lessons = np.zeros(len(whole), lesson_type(len(evidence.ends)))
    for name in ("series", "blocks", "scales", "totals"):
        lessons[name] = getattr(evidence, name)
    lessons["whole"] = whole
    return lessons


def worth(habits: Table, day: date) -> Floats:
    """How often to pick each series for a lesson: new ones are rare, and large ones matter more."""
    size = np.minimum(habits["size"] / np.median(habits["size"]), 10).astype(np.float64)
    age, idle = day.toordinal() - habits["first_day"], day.toordinal() - habits["last_day"]
    odds: Floats = np.sqrt(size) * np.where(age < LITTLE_EVIDENCE_DAYS, 5.0, np.where(idle > DEAD_DAYS, 0.2, 1.0))
    return odds


def slope(weights: Table, lessons: Table, ends: Ints, random: np.random.Generator) -> tuple[float, Table]:
    """The loss on a batch, and its slope against each weight. `ends` may be a row for each lesson."""
    size, steadiness = len(lessons), np.clip(lessons["scales"][:, traits.SPREAD, None] * 5, 0.7, 1)
    blur = (_BLUR * steadiness * random.uniform(0.3, 1.6, (size, 1))).astype(np.float32)
    series = lessons["series"] + blur * traits.SERIES_BLUR * random.standard_normal(
        (size, traits.OF_SERIES), np.float32
    )
    noise = blur * traits.BLOCK_BLUR * random.standard_normal((size, traits.OF_BLOCK), np.float32)
    blocks = lessons["blocks"] + noise[:, None]
    done, scales = network.forward(weights, series, blocks), lessons["scales"].astype(np.float64)
    outcomes = Outcomes(ends, scales, lessons["totals"], lessons["sold"], lessons["known"], lessons["whole"])
    value, slopes = loss(done.outputs, outcomes, random.random((size, 1)) - 0.5)
    return value, network.backward(weights, done, slopes)


@cache
def first_weights() -> Table:
    weights: Table = np.load(WEIGHTS_FILE)
    return weights


class Training:
    def __init__(self, period_days: int) -> None:
        self._period_days = period_days
        self.state = np.zeros((0, network.SIZE), np.float32)
        """See `network.step`. Empty until the first."""
        self.steps, self.averaged = np.zeros(1, np.int64), np.zeros(0, np.float32)
        self.lessons, self.pending = np.zeros(0, lesson_type(_BLOCKS)), np.zeros(0, _PENDING)

    @property
    def weights(self) -> Table:
        return self.averaged if len(self.averaged) else first_weights()

    def sample(self, day: date, rows: Ints, habits: Table, level: Floats) -> Ints:
        """Of these rows. They take turns by `level`, since their order depends on which event arrived first."""
        if len(rows) < FEWEST_TO_TRAIN or (self.steps[0] > _EAGER_STEPS and week_number(day) % 2):
            return rows[:0]
        rows = rows[np.argsort(level[rows], kind="stable")]
        reach, turn = worth(habits.take(rows), day).cumsum(), week_number(day) * 0.618034 % 1
        marks = (np.arange(TRAINING_SAMPLE) + turn) / TRAINING_SAMPLE * reach[-1]
        picked: Ints = rows[np.unique(np.searchsorted(reach, marks))]
        return picked

    def put_by(self, day: date, rows: Ints, evidence: Evidence, whole: Bools) -> None:
        """`evidence` is for `DAYS_AHEAD` days from Monday `day`, at usual prices."""
        pending = np.zeros(len(rows), _PENDING)
        pending["row"], pending["week"] = rows, week_number(day)
        pending["stays"] = (np.arange(len(rows)) + self.steps[0]) % _ONE_STAYS_IN == 0
        age = week_number(day) - self.pending["week"]
        kept = np.flatnonzero(age <= np.where(self.pending["stays"], _WEEKS_STAYED, _END_WEEKS[-1] + 1))
        self.pending = np.concatenate([self.pending.take(kept), pending])
        lessons = [as_bytes(self.lessons)[kept], as_bytes(lessons_from(evidence, whole))]
        self.lessons = np.concatenate(lessons).view(self.lessons.dtype)

    def close_week(self, day: date, sold: Table, exposure: Table) -> None:
        """By row, the week's sales, and what prices, promotions and days not observed made of a usual week."""
        pending, week = self.pending, week_number(day)
        pending["sold"] += sold[pending["row"]]
        pending["exposure"] += exposure[pending["row"]]
        for block in range(1, _BLOCKS):
            first = week + 1 - _END_WEEKS[block]
            start, stop = np.searchsorted(pending["week"], [first, first + 1])
            if stop > start:
                self._end_block(block, slice(start, stop))
        ready = np.flatnonzero(self.lessons["known"].any(1))
        newest = np.count_nonzero(pending["week"] == week)
        if newest and len(ready):
            self._step(ready, min(newest / TRAINING_SAMPLE * 2, 1.0), np.random.default_rng(week))

    def _end_block(self, block: int, due: slice) -> None:
        """Turn the candidates into what they would have been, had the block's prices and closures been known."""
        lessons, pending = self.lessons[due], self.pending[due]
        lift = pending["exposure"] / (_END_WEEKS[block] - _END_WEEKS[block - 1])
        blocks = slice(0 if block == 1 else block, block + 1)
        lessons["totals"][:, blocks] *= lift[:, None, None]
        lessons["totals"][:, blocks, COUNT] *= np.maximum(lift, 1)[:, None]
        lessons["blocks"][:, blocks, traits.LIFT] = traits.of_lifts(lift)[:, None]
        lessons["sold"][:, block], lessons["known"][:, block], pending["exposure"] = pending["sold"], lift > 0, 0

    def _step(self, ready: Ints, share: float, random: np.random.Generator) -> None:
        """A small shop takes a `share` of a step."""
        if not len(self.state):
            self.state = np.zeros((3, network.SIZE), np.float32)
            self.state[network.WEIGHTS] = self.averaged = first_weights().copy()
        batch, ends = (
            self.lessons.take(random.permutation(ready)[:_BATCH]),
            np.array(BLOCK_ENDS[:_BLOCKS]) // self._period_days,
        )
        _, found = slope(self.state[network.WEIGHTS], batch, ends, random)
        self.steps += 1
        network.step(self.state, found, TRAINING_RATE * share, int(self.steps[0]))
        self.averaged += (self.state[network.WEIGHTS] - self.averaged) / _AVERAGED_STEPS
