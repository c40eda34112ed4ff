"""The numbers at which the demand model changes its mind, each with its reason. docs/model.md gives them in context.

Rates of learning that mean something only inside one filter stand at the top of that filter's file. Compiled loops keep
the values that they were compiled with, so delete `__pycache__` after a change here, and train the blend again.
"""

import math

# New items

PERIODS_TO_JUDGE = 5
"""Before so many periods a series' noise is a guess: it cannot drop, and spikes only at several times its mean."""
FALSE_START = 20
"""A series with few sales that sells this many times less than expected began with a one-off, and starts again."""
LAUNCH_AFTER_DAYS = 14
"""A first sale this long after its location's is a launch. Earlier ones are only where the history begins."""
LITTLE_EVIDENCE_DAYS = 28
LITTLE_EVIDENCE_SALES = 4
"""A forecast is marked as resting on little if the series is younger than that, or has sold in fewer periods."""

# Items that stop selling

FADED_DAYS = 28
FADED_SURPRISE = 9.0
"""An item fades after so many days without a sale, if minus the log of their chance is this large: 8,000 to 1."""
DEAD_DAYS = 365
"""Or after so many, whatever the odds."""
OVERDUE_GAPS = 2.5
"""An item has not stopped before so many of its usual gaps between sales have passed: a regular buyer may skip one."""
DORMANT_DAYS = 56
"""A sale after a longer gap is a comeback."""
AWAY_DAYS = 14
"""An item that sells again after so long, and after `OVERDUE_GAPS`, has come back."""
BACK_DAYS = 14
"""For so long its old level says little, and a shift upwards is taken at once. For any other item it must last first,
or a three-day fair would be bought for again."""
ABRUPT_SURPRISE = math.log(100)
SOLD_OUT_DAYS = 84
"""An item with no stock that stopped against such odds, at most so long ago, is sold out. One that has been left empty
for longer has been dropped."""

# Regular buyers

RHYTHM_SALES = 4
RHYTHM_DAYS = 10
RHYTHM_SCATTER = 0.25
"""So many sales, at least so many days apart, with gaps that scatter by under this share of their mean (by less, while
they are few), are a regular buyer's. Sales at random scatter by three quarters. Shorter gaps are weekday effects."""

# Seasons

IN_SEASON = 2.0
OUT_OF_SEASON = 0.25
"""Weeks that sold so many times the year's mean a year before are noted as in, or out of, season."""
SEASON_AGREEMENT = 0.7
"""The correlation between two years, four weeks at a time, that makes a season. Chance gives it once in a hundred."""
SEASON_SALES = 3
"""Fewer weeks with a sale in a year show no season."""
SURE_AGREEMENT = 0.95
SEASON_FLOOR, SEASON_CEILING = 0.92, 2.0
"""Where two years agree so well, every candidate is held between these multiples of what they sold, and less firmly
down to `SEASON_AGREEMENT`. A peak that has come a second time gets the ceiling alone."""
SEASON_WEEKS = 32
"""A single run of sales can have been a season only if it lasted at most so many weeks."""
FEAST_WINDOW = (-42, 21)
"""Days about a moving holiday in which an item that peaks before it follows the holiday, and not the date."""

LARGEST_RECORDED = {1: 2.0, 7: 8.0}
"""By the days in a period: the record of past weeks keeps an anomaly up to so many times the series' usual sale. That
leaves a short peak for next year to go by, and takes out a slip at the till."""

# Prices and promotions

USUAL_ELASTICITY = -1.2
USUAL_PROMOTION_LIFT = 1.25
"""Until the chain has its own evidence: half price sells 2.3 times as much, and a promotion a quarter more again.
Both are on the low side of what groceries show, since stock bought for a promotion that fails stays."""
NOTABLE_PRICE_CUT = 0.1
ODD_PRICE = 2.5
ODD_EARLY_PRICE = 1.5
"""A price so many times above or below the usual one is doubted; the second while there are under three to go by."""

# The planner

UPLIFT_DOUBT = 0.1
"""The relative variance of demand under a planner's uplift, as a share of the square of the uplift's logarithm."""
PLANNERS_ERROR = 0.15
"""The standard deviation of demand about a planner's own forecast, as a share of it, beyond Poisson noise."""

# The blend

HEDGE_SHARE = 0.35
HEDGE_DAYS = 20
"""The filters' own forecast has up to this share in an established item's next days, and half of it so far ahead."""
ODD_DAYS = 7
ODD_HEDGE_DAYS = 60
"""For so many days after a rare anomaly the filters have the whole say, and half of it so far ahead."""
RARE_ANOMALIES = 1.3
"""An anomaly is rare if the series' fading count of them, itself included, is under this: none in four months."""

TRAINING_SAMPLE = 80
"""Series whose forecasts are put by each week. More would be slower and larger, for little gain."""
FEWEST_TO_TRAIN = 10
"""The lessons of fewer series would teach the network their chance ups and downs."""
TRAINING_RATE = 1e-3
"""At a third of it the network adapts too little, and at over twice it learns chance."""
