"""Estimators that declare their fitted state, which is replaced whole and checked on loading."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from inspect import signature
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import MetadataRequest

from fastml._checks import fields as f
from fastml._checks.parameters import check_parameters
from fastml._upgrades.state import FORMAT_VERSION, upgrade

_VERSION_KEY = "_fastml_format"


class DeclaredEstimator(BaseEstimator):
    """Each subclass lists the attributes that its fit adds in `_fitted`. They are its format."""

    _parameter_constraints: ClassVar[dict[str, Any]]
    _fitted: ClassVar[dict[str, f.Check]] = {
        "n_features_in_": f.count("features"),
        "feature_names_in_": f.optional(f.names("features")),
    }

    @classmethod
    @cache
    def _declared(cls) -> dict[str, f.Check]:
        owners = reversed(cls.__mro__)
        return {
            name: check for one in owners for name, check in vars(one).get("_fitted", {}).items()
        }

    def _fitted_state(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name in self._declared()}

    def _with_state(self, state: dict[str, Any]) -> Self:
        """A shallow copy that has `state` in place of its fitted state."""
        copy = object.__new__(type(self))
        kept = {name: value for name, value in vars(self).items() if name not in self._declared()}
        copy.__dict__ = kept | state
        return copy

    def _diagnostics(self) -> dict[str, Any]:
        """The part of the fitted state that prediction does not need."""
        fields = self._declared()
        state = self._fitted_state()
        return {name: state[name] for name in state if isinstance(fields[name], f.diagnostic)}

    def _without_diagnostics(self) -> Self:
        state = self._fitted_state()
        for name in self._diagnostics():
            del state[name]
        return self._with_state(state)

    @contextmanager
    def _new_fit(self) -> Iterator[Self]:
        """Yield an unfitted copy. If the block succeeds, adopt its state in one assignment."""
        check_parameters(self)
        draft = self._with_state({})
        yield draft
        self.__dict__ = draft.__dict__

    def _check_state(self) -> None:
        """Raise a ValueError unless the parameters and the fitted state are fit to predict with."""
        check_parameters(self)
        sizes: f.Sizes = {}
        try:
            f.check_fields(vars(self), self._declared(), sizes)
            self._check_relations(sizes)
        except f.FieldError as error:
            raise f.FieldError(f"{type(self).__name__}: {error}") from None

    def _check_relations(self, sizes: f.Sizes) -> None:
        """Check what `_fitted` cannot express, once each field is known to be as declared."""

    def __getstate__(self) -> dict[str, Any]:
        state = {**super().__getstate__(), _VERSION_KEY: FORMAT_VERSION}
        request = state.get("_metadata_request")
        if isinstance(request, MetadataRequest):
            # It refers back to its owner, and skops cannot write a cycle.
            state["_metadata_request"] = make_request(requested_aliases(request))
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop(_VERSION_KEY, 1)
        if version != FORMAT_VERSION:  # parameters that were added since get their defaults
            parameters = signature(type(self)).parameters.values()
            defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
            state = upgrade(type(self), defaults | state, version)
        super().__setstate__(state)


def requested_aliases(request: MetadataRequest) -> dict[str, dict[str, Any]]:
    """What `set_fit_request` and its like have asked for, by method and parameter."""
    return {
        name: dict(part.requests)
        for name, part in vars(request).items()
        if hasattr(part, "requests")
    }


def make_request(methods: dict[str, dict[str, Any]]) -> MetadataRequest:
    request = MetadataRequest(owner="")
    for method, aliases in methods.items():
        for parameter, alias in aliases.items():
            getattr(request, method).add_request(param=parameter, alias=alias)
    return request
