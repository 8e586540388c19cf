"""Constraints on parameters. This is the only use of scikit-learn's private modules."""

import sys
from numbers import Integral, Real
from typing import Any

from sklearn.utils._param_validation import (
    HasMethods,
    Interval,
    StrOptions,
    validate_parameter_constraints,
)


def check_parameters(estimator: Any) -> None:
    """Raise a ValueError that names the first parameter to break its `_parameter_constraints`."""
    parameters = estimator.get_params(deep=False)
    name = type(estimator).__name__
    validate_parameter_constraints(estimator._parameter_constraints, parameters, name)


def words(*choices: str) -> Any:
    return StrOptions(set(choices))


def whole(low: int, high: int | None = None) -> Any:
    return Interval(Integral, low, sys.maxsize if high is None else high, closed="both")


COUNT = whole(1)
FOLDS = [whole(2), HasMethods(["split", "get_n_splits"]), list]
POSITIVE = Interval(Real, 0, None, closed="neither")
NON_NEGATIVE = Interval(Real, 0, None, closed="left")
SHARE = Interval(Real, 0, 1, closed="both")
SHARE_BELOW_ONE = Interval(Real, 0, 1, closed="left")
N_JOBS = [None, COUNT, Interval(Integral, None, -1, closed="right")]
ESTIMATOR = [HasMethods(["fit", "predict"]), None]
RANK = [words("auto", "full"), COUNT]
