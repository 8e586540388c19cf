"""A classifier that models how false candidates arise, and audits its training labels."""

import warnings
from collections.abc import Sequence
from numbers import Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from fastml._base import (
    COUNT,
    ESTIMATOR,
    FOLDS,
    RANK,
    PartialLabelClassifier,
    ProbabilisticClassifier,
)
from fastml._core.arrays import Bools, Floats, Indices, Matrix
from fastml._solvers.calibration import MIN_EXAMPLES, Calibrated, calibrate, judgeable
from fastml._solvers.groups import group_rows
from fastml._solvers.kernel_search import choose_kernel
from fastml._solvers.noise import Evidence, posterior
from fastml._solvers.nystroem import make_ridge, plan_rank
from fastml._solvers.ridge import MIN_PENALTY, HeldOut, held_out_means
from fastml._validation import check_groups, check_integer, check_rates, check_real
from fastml._wrapping import fit_multilabel, out_of_fold, probable_scores
from fastml.partial._audit import SuspectLabel, gather_evidence, rank_suspects

_WIDEST_INTERVAL = 0.25


class UncertainRateWarning(UserWarning):
    """The data fits a wide range of false-candidate rates about equally well."""


class NoiseAwareClassifier(PartialLabelClassifier, ProbabilisticClassifier):
    """Calibrated multi-label predictions, and a label audit, from over-tagged or clean data.

    It assumes that a true label is always a candidate, and that a false one becomes a candidate
    by chance, at the false-candidate rate. Kernel ridge regression gives each training row scores
    from the other rows. From those it estimates the rate and the probability that each candidate
    is true, then fits again to these probabilities. The scaling, the kernel and the penalty are
    all chosen from the candidates, so features may be given raw.

    **False tags that follow the features look like true ones.** If taggers always add "beach" to
    pictures of the sea, nothing in the data says that it is wrong: the model learns it, and the
    estimated rate is too low. Give `false_candidate_rate` or `verified` if you know better.

    Parameters
    ----------
    estimator : scikit-learn classifier or regressor, optional
        Use this model's out-of-fold scores instead of kernel ridge regression, with no second
        fit. One that takes a single label is fitted once for each.
    false_candidate_rate : "auto", float or array of shape (n_labels,), default="auto"
        The probability that a label which is false for a row is among its candidates, below 1.
        It is not the share of tags that are wrong. "auto" estimates one rate for all labels.
        A dict or Series gives them by the column names of `y`.
    untagged : {"negative", "ignore"}, default="negative"
        Whether a row without candidates has no true label, or has not been tagged yet.
    min_examples : int, default=10
        A label with candidates in fewer distinct rows is left unjudged, and taken as clean.
    rank : "auto", "full" or int, default="auto"
        Landmark rows of a low-rank (Nystroem) kernel. "full" is the exact kernel. "auto" is exact
        up to 10,000 rows, and 2,000 landmarks above.
    cv : int, default=5
        Folds for `estimator`.
    random_state : int or RandomState, optional
        Seeds the sample on which kernels are compared, the landmarks and the folds.
    n_jobs : int, optional
        Threads. None uses every core that the process is allowed.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    false_candidate_rate_ : float, or an array if one was given
        The rate used.
    false_candidate_rate_interval_ : (float, float) or None
        Its 95% likelihood interval, if it was estimated. `UncertainRateWarning` is raised when
        that is wider than 0.25.
    label_confidence_ : ndarray of shape (n_samples, n_labels)
        The probability that each training candidate is true, from scores that saw neither its row
        nor that row's group. It is 0 off the candidates, and 1 on those of unjudged labels.
    unjudged_labels_ : ndarray of int
        The positions of the labels that have too few examples to judge.
    kernel_, scaling_, sigma_, alpha_, rank_
        The kernel, its width, the penalty and the rank that were chosen, without `estimator`.
    estimator_ : estimator
        The fitted `estimator`, if one was given.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **PartialLabelClassifier._parameter_constraints,
        "estimator": ESTIMATOR,
        "false_candidate_rate": [
            StrOptions({"auto"}),
            Interval(Real, 0, 1, closed="left"),
            "array-like",
            dict,
        ],
        "untagged": [StrOptions({"negative", "ignore"})],
        "min_examples": [COUNT],
        "rank": RANK,
        "cv": [FOLDS],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        *,
        estimator: Any = None,
        false_candidate_rate: Literal["auto"] | ArrayLike = "auto",
        untagged: Literal["negative", "ignore"] = "negative",
        min_examples: int = MIN_EXAMPLES,
        rank: Literal["auto", "full"] | int = "auto",
        cv: int = 5,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.estimator = estimator
        self.false_candidate_rate = false_candidate_rate
        self.untagged = untagged
        self.min_examples = min_examples
        self.rank = rank
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any, *, groups: Any = None, verified: Any = None) -> Self:
        """Fit the model and audit `y`. If that fails, the estimator stays as it was.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (n_samples, n_features)
            Finite features, in any units. It may be memory-mapped.
        y : array, DataFrame or sparse matrix of shape (n_samples, n_labels)
            The candidates, coded 0/1, -1/+1 or as booleans.
        groups : array of shape (n_samples,), optional
            Rows of one group, such as near copies, do not vouch for each other's tags.
            Exact duplicates are grouped in any case.
        verified : dict or array of shape (n_samples, n_labels), optional
            A person's verdicts, while `y` stays as it was tagged. Either
            ``{(row, label): True or False}``, with a row's position and a label's position or
            column name, or 1 for true, 0 for false and NaN for unchecked.
        """
        with self._fitting(X, y) as (features, labels):
            self._fit(features, labels, groups, verified)
            frames = [
                part for part in (y, X) if hasattr(part, "columns") and hasattr(part, "index")
            ]
            if frames:
                self.row_names_ = np.array([str(name) for name in frames[0].index], dtype=object)
        return self

    def suspect_labels(
        self,
        *,
        max_confidence: float = 0.5,
        limit: int | None = None,
        row_names: Sequence[Any] | None = None,
        label_names: Sequence[Any] | None = None,
    ) -> list[SuspectLabel]:
        """The training candidates that are likeliest to be false, worst first.

        Verified candidates and unjudged labels are never listed.

        Parameters
        ----------
        max_confidence : float, default=0.5
            List those whose `label_confidence_` is lower. 1 ranks every candidate.
        limit : int, optional
            List at most this many.
        row_names, label_names : sequences, optional
            By default the index and columns of the DataFrames given to `fit`, or else positions.

        Returns
        -------
        list of named tuples (row, label, confidence, row_name, label_name)
        """
        check_is_fitted(self)
        return rank_suspects(
            self.label_confidence_,
            check_real(max_confidence, "max_confidence", low=0, high=1),
            None if limit is None else check_integer(limit, "limit", low=0),
            getattr(self, "row_names_", None) if row_names is None else row_names,
            getattr(self, "label_names_", None) if label_names is None else label_names,
        )

    def cleaned_labels(self, *, max_confidence: float = 0.5) -> NDArray[Any]:
        """The training labels without those that `suspect_labels` lists, or a person rejected.

        Returns
        -------
        ndarray of shape (n_samples, n_labels), in the form of `predict`
        """
        check_is_fitted(self)
        least = check_real(max_confidence, "max_confidence", low=0, high=1)
        return self._like_y((self.label_confidence_ >= least) & (self.label_confidence_ > 0))

    def _fit(self, X: Matrix, Y: Bools, groups: Any = None, verified: Any = None) -> None:
        if hasattr(verified, "columns"):
            verified = self._in_label_order(verified, "verified")
        evidence = gather_evidence(Y, verified, getattr(self, "label_names_", []))
        groups, rates = check_groups(groups, len(Y)), self._given_rates()
        used = evidence.targets.any(axis=1) | (self.untagged == "negative")
        if used.sum() < 2:
            raise ValueError(
                f"Holding rows out needs at least 2, but there is {used.sum()} sample to learn "
                "from. Add rows; with untagged='ignore', only those that have a tag count."
            )
        if self.estimator is None:
            self.rank_ = plan_rank(self.rank, int(used.sum()), Y.shape[1])
        if not used.all():
            X, evidence = X[used], evidence.take(used)
            groups = None if groups is None else groups[used]
        groups = group_rows(X, groups)
        judged = judgeable(evidence.targets, groups, self.min_examples)
        fit = self._fit_kernel_model if self.estimator is None else self._fit_estimator
        confidence = fit(X, evidence, groups, judged, rates)
        self.unjudged_labels_ = np.flatnonzero(~judged)
        self.label_confidence_ = np.zeros(Y.shape)
        self.label_confidence_[used] = confidence
        self._note_constant_labels(confidence > 0)

    def _fit_kernel_model(
        self, X: Matrix, evidence: Evidence, groups: Indices, judged: Bools, rates: Floats | None
    ) -> Floats:
        random = check_random_state(self.random_state)
        choice, start = choose_kernel(X, evidence.targets, groups, random)
        ridge = make_ridge(X, choice, self.rank_, random)
        self._kernel, self.sigma_ = ridge.kernel, ridge.kernel.sigma
        self.kernel_, self.scaling_ = choice.kind, choice.scaling

        def adopt(model: HeldOut, evidence: Evidence, rates: Floats | None) -> Calibrated:
            self._weights, self._intercept, self.alpha_, signals = model
            signals -= held_out_means(evidence.targets, groups)
            noise = calibrate(signals, evidence.targets.mean(axis=0), evidence, judged, rates)
            self._calibration = noise.calibration
            return noise

        noise = adopt(
            ridge.held_out(evidence.targets.astype(float), groups, start=start), evidence, rates
        )
        confidence, rate = self._audit(noise, evidence, judged), float(noise.rates.mean())
        del noise
        if rate > 0 or evidence.rejected is not None:
            # The noise shrank the signal by 1 - rate, and these targets are without it.
            penalty = max(self.alpha_ * (1 - rate) ** 2, MIN_PENALTY)
            model = ridge.held_out(confidence, groups, penalty)
            adopt(model, Evidence(confidence), np.zeros(len(judged)))
        return confidence

    def _fit_estimator(
        self, X: Matrix, evidence: Evidence, groups: Indices, judged: Bools, rates: Floats | None
    ) -> Floats:
        labels = evidence.targets
        if evidence.rejected is not None:
            labels = labels & ~evidence.rejected
        random = check_random_state(self.random_state)

        def fit_and_score(train: Indices, test: Indices) -> Floats:
            model = fit_multilabel(self.estimator, X[train], labels[train])
            return probable_scores(model, X[test], self.n_labels_)

        scores = out_of_fold(fit_and_score, groups, self.cv, random)
        self.estimator_ = fit_multilabel(self.estimator, X, labels)
        centre = scores.mean(axis=0)
        noise = calibrate(scores - centre, centre, evidence, judged, rates)
        self._calibration = noise.calibration
        return self._audit(noise, evidence, judged)

    def _has_probabilities(self) -> bool:
        return True

    def _given_rates(self) -> Floats | None:
        if isinstance(self.false_candidate_rate, str):
            return None
        given = self._in_label_order(self.false_candidate_rate, "false_candidate_rate")
        rates = check_rates(given, self.n_labels_)
        if rates.max() == 1:
            raise ValueError("false_candidate_rate must be below 1, where tags would say nothing.")
        is_shared = np.ndim(given) == 0
        self.false_candidate_rate_ = float(rates[0]) if is_shared else rates
        self.false_candidate_rate_interval_: tuple[float, float] | None = None
        return np.broadcast_to(rates, self.n_labels_)

    def _audit(self, noise: Calibrated, evidence: Evidence, judged: Bools) -> Floats:
        """Record an estimated rate, and return the confidence in each candidate."""
        rates = noise.rates
        if noise.estimate is not None:
            self.false_candidate_rate_, (low, high) = noise.estimate
            self.false_candidate_rate_interval_ = low, high
            # An estimate of 0 only says less than one false candidate; this keeps them ranked.
            rates = np.maximum(rates, judged * 0.5 / evidence.targets.size)
            if high - low > _WIDEST_INTERVAL:
                warnings.warn(
                    f"The data does not pin down the false-candidate rate: anything from {low:.2f} "
                    f"to {high:.2f} fits, and {noise.estimate.rate:.2f} is used. Probabilities and "
                    "label sets depend on it. Give false_candidate_rate, or some verified labels.",
                    UncertainRateWarning,
                    stacklevel=5,
                )
        return posterior(expit(noise.held_out_logits), evidence, rates)

    def _decision_function(self, X: Matrix) -> Floats:
        if hasattr(self, "estimator_"):
            return self._calibration(probable_scores(self.estimator_, X, self.n_labels_))
        return self._calibration(self._kernel.expand(X, self._weights) + self._intercept)
