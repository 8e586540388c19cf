"""A classifier that models how false candidates arise, and audits its training labels."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from fastml import _fields as f
from fastml._classifier import (
    PartialLabelClassifier,
    ProbabilisticClassifier,
)
from fastml._core.arrays import Bools, Floats, Indices, Matrix, column_means
from fastml._folds import make_folds, multilabel_out_of_fold
from fastml._parameters import (
    COUNT,
    ESTIMATOR,
    FOLDS,
    RANK,
    SHARE_BELOW_ONE,
    words,
)
from fastml._solvers.calibration import (
    CALIBRATION_FIELD,
    MIN_EXAMPLES,
    Calibrated,
    calibrate,
    judgeable,
)
from fastml._solvers.kernel_search import choose_kernel
from fastml._solvers.kernels import kernel_field
from fastml._solvers.noise import Evidence, posterior
from fastml._solvers.nystroem import make_ridge, plan_rank
from fastml._solvers.ridge import MIN_PENALTY, HeldOut, held_out_means, penalty_unit
from fastml._training import TrainingData
from fastml._validation import check_integer, check_rates, check_real
from fastml._wrapping import (
    WrappingClassifier,
    fit_multilabel,
    group_equal_rows,
    multilabel_model,
    probable_scores,
)
from fastml.partial._audit import SuspectLabel, gather_evidence, rank_suspects

_WIDEST_INTERVAL = 0.25


def _rate_field(value: Any, sizes: f.Sizes) -> None:
    (f.probabilities("labels") if isinstance(value, np.ndarray) else f.number(0, 1))(value, sizes)


class UncertainRateWarning(UserWarning):
    """The data fits a wide range of false-candidate rates about equally well."""


class NoiseAwareClassifier(WrappingClassifier, PartialLabelClassifier, ProbabilisticClassifier):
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
    cv : int, splitter or list of (train, test), default=5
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
            words("auto"),
            SHARE_BELOW_ONE,
            "array-like",
            dict,
        ],
        "untagged": [words("negative", "ignore")],
        "min_examples": [COUNT],
        "rank": RANK,
        "cv": FOLDS,
        "random_state": ["random_state"],
    }
    _fitted: ClassVar[dict[str, f.Check]] = {
        "_calibration": CALIBRATION_FIELD,
        "estimator_": f.optional(multilabel_model),
        "rank_": f.optional(f.count("points")),
        "_kernel": f.optional(kernel_field),
        "_weights": f.optional(f.floats("points", "labels")),
        "_intercept": f.optional(f.floats("labels")),
        "kernel_": f.optional(f.text),
        "scaling_": f.optional(f.text),
        "sigma_": f.optional(f.number()),
        "alpha_": f.optional(f.number()),
        "false_candidate_rate_": _rate_field,
        "false_candidate_rate_interval_": f.nullable(f.sequence(f.number(0, 1), 2, tuple)),
        "label_confidence_": f.diagnostic(f.probabilities("rows", "labels")),
        "row_names_": f.diagnostic(f.names("rows")),
        "unjudged_labels_": f.integers("unjudged", below="labels"),
    }

    def __init__(
        self,
        *,
        estimator: Any = None,
        false_candidate_rate: Literal["auto"] | ArrayLike = "auto",
        untagged: Literal["negative", "ignore"] = "negative",
        min_examples: int = MIN_EXAMPLES,
        rank: Literal["auto", "full"] | int = "auto",
        cv: Any = 5,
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

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        groups: Any = None,
        verified: Any = None,
    ) -> Self:
        """Fit the model and audit `y`. If that fails, the estimator stays as it was.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (n_samples, n_features)
            Finite features, in any units. It may be memory-mapped.
        y : array, DataFrame or sparse matrix of shape (n_samples, n_labels)
            The candidates, coded 0/1, -1/+1 or as booleans, or lists of tag names.
        sample_weight : array of shape (n_samples,), optional
            How many times each row counts: 0 drops it, and 2 repeats it.
        groups : array of shape (n_samples,), optional
            Rows of one group, such as near copies, do not vouch for each other's tags.
            Exact duplicates are grouped in any case.
        verified : dict or array of shape (n_samples, n_labels), optional
            A person's verdicts, while `y` stays as it was tagged. Either
            ``{(row, label): True or False}``, with a row's position and a label's position or
            column name, or 1 for true, 0 for false and NaN for unchecked.
        """
        return self._fit_to(X, y, sample_weight=sample_weight, groups=groups, verified=verified)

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
        self._require_audit()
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
        self._require_audit()
        least = check_real(max_confidence, "max_confidence", low=0, high=1)
        return self._like_y((self.label_confidence_ >= least) & (self.label_confidence_ > 0))

    def _require_audit(self) -> None:
        check_is_fitted(self)
        if not hasattr(self, "label_confidence_"):
            raise ValueError(
                "This model was saved for prediction, without its audit. Fit it again."
            )

    def _check_relations(self, sizes: f.Sizes) -> None:
        super()._check_relations(sizes)
        has_kernel = {hasattr(self, name) for name in ("_kernel", "_weights", "_intercept")}
        f.require(
            has_kernel == {not hasattr(self, "estimator_")}, "it needs one model of the labels"
        )
        f.require(hasattr(self, "estimator_") or not self._passes_input, "a kernel needs numbers")

    def _fit(self, data: TrainingData) -> None:
        rates = self._given_rates()
        if self.untagged == "ignore":
            data = data.keep(gather_evidence(data).targets.sum(axis=1) > 0)
        if (n_rows := data.labels.shape[0]) < 2:
            raise ValueError(
                f"Holding rows out needs at least 2, but there is {n_rows} sample to learn "
                "from. Add rows; with untagged='ignore', only those that have a tag count."
            )
        if self.estimator is None:
            self.rank_ = plan_rank(self.rank, n_rows, self.n_labels_)
        evidence, groups = gather_evidence(data), group_equal_rows(data.X, data.groups)
        judged = judgeable(evidence.targets, groups, self.min_examples)
        fit = self._fit_kernel_model if self.estimator is None else self._fit_estimator
        confidence = fit(data, evidence, groups, judged, rates)
        self.unjudged_labels_ = np.flatnonzero(~judged)
        self.label_confidence_ = data.restore(confidence)
        if data.row_names is not None:
            self.row_names_ = np.array(data.row_names, dtype=object)
        self._note_constant_labels(confidence > 0)

    def _fit_kernel_model(
        self,
        data: TrainingData,
        evidence: Evidence,
        groups: Indices,
        judged: Bools,
        rates: Floats | None,
    ) -> Floats:
        random = check_random_state(self.random_state)
        choice, start = choose_kernel(data.X, evidence.targets, groups, data.weights, random)
        ridge = make_ridge(data.X, choice, self.rank_, random, None, data.sample_weight)
        self._kernel, self.sigma_ = ridge.kernel, ridge.kernel.sigma
        self.kernel_, self.scaling_ = choice.kind, choice.scaling

        def adopt(model: HeldOut, evidence: Evidence, rates: Floats | None) -> Calibrated:
            self._weights, self._intercept, self.alpha_, signals = model
            signals -= held_out_means(evidence.targets, groups, data.weights)
            noise = calibrate(signals, evidence.shares(), evidence, judged, rates)
            self._calibration = noise.calibration
            return noise

        noise = adopt(
            ridge.held_out(evidence.targets.astype(float), groups, start=start), evidence, rates
        )
        confidence, rate = self._audit(noise, evidence, judged), float(noise.rates.mean())
        del noise
        if rate > 0 or evidence.rejected is not None:
            # The noise shrank the signal by 1 - rate, and these targets are without it.
            penalty = max(self.alpha_ * (1 - rate) ** 2, MIN_PENALTY * penalty_unit(data.weights))
            model = ridge.held_out(confidence, groups, penalty)
            adopt(model, Evidence(confidence, data.weights), np.zeros(len(judged)))
        return confidence

    def _fit_estimator(
        self,
        data: TrainingData,
        evidence: Evidence,
        groups: Indices,
        judged: Bools,
        rates: Floats | None,
    ) -> Floats:
        labels = evidence.targets
        if evidence.rejected is not None:
            labels = labels & ~evidence.rejected
        random = check_random_state(self.random_state)
        data = replace(data, labels=labels)
        scores = multilabel_out_of_fold(
            self.estimator, data, probable_scores, make_folds(self.cv, data, groups, random)
        )
        self.estimator_ = fit_multilabel(self.estimator, data.X, labels, data.sample_weight)
        centre = column_means(scores, data.sample_weight)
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
            rates = np.maximum(
                rates,
                judged * 0.5 / max(evidence.row_weights.sum() * len(judged), evidence.targets.size),
            )
            if high - low > _WIDEST_INTERVAL:
                warnings.warn(
                    f"The data does not pin down the false-candidate rate: anything from {low:.2f} "
                    f"to {high:.2f} fits, and {noise.estimate.rate:.2f} is used. Probabilities and "
                    "label sets depend on it. Give false_candidate_rate, or some verified labels.",
                    UncertainRateWarning,
                    stacklevel=7,
                )
        return posterior(expit(noise.held_out_logits), evidence, rates)

    def _decision_function(self, X: Matrix) -> Floats:
        if hasattr(self, "estimator_"):
            return self._calibration(probable_scores(self.estimator_, X, self.n_labels_))
        return self._calibration(self._kernel.expand(X, self._weights) + self._intercept)
