"""How a person chose what to check, which limits what the verdicts can teach."""

import numpy as np
from scipy.special import bdtr

from fastml._core.arrays import Bools, Floats, Indices

# In standard errors: how far a random sample's mean rank may be from the middle.
_MAX_DEVIATION = 4.0
# The verdicts' range ends at the fifth least suspect of them, which is robust to outliers.
_MIN_WITNESSES = 5
# Verdicts crowd at the top if over this share of the cells lie below their range, and a random
# sample would leave so many there with less than this probability.
_MIN_UNREACHED = 0.3
_SIGNIFICANCE = 1e-3


def looks_random(statistics: list[Floats], sample: Indices) -> bool:
    """Whether the sampled rows rank as the others do on each statistic, by a rank-sum test."""
    for values in statistics:
        _, places, ties = np.unique(values, return_inverse=True, return_counts=True)
        ranks = (np.cumsum(ties) - ties / 2)[places]
        error = ranks.std() * np.sqrt(1 / len(sample) - 1 / len(values))
        if abs(ranks[sample].mean() - ranks.mean()) > _MAX_DEVIATION * error + 1e-9:
            return False
    return True


def without_one_sided(is_true: Bools, is_tagged: Bools, is_sampled: Bools) -> Bools:
    """Which verdicts to learn from. If chosen ones all agree, others may have gone unrecorded."""
    usable = is_sampled.copy()
    for side in is_tagged & ~is_sampled, ~is_tagged & ~is_sampled:
        if is_true[side].any() and not is_true[side].all():
            usable |= side
    return usable


def find_reach(checked: Floats, everyone: Floats) -> float:
    """The suspicion below which verdicts say nothing: -inf, unless they crowd at the top."""
    witnesses = np.sort(checked)[:_MIN_WITNESSES]
    reach = witnesses[-1]
    unreached = float(np.mean(everyone < reach)) if len(everyone) else 0.0
    chance = bdtr(len(witnesses) - 1, len(checked), unreached)
    return reach if unreached > _MIN_UNREACHED and chance < _SIGNIFICANCE else -np.inf
