"""Uniform noise, which `link` and `rate` fit to held-out scores."""

from fastml._solvers.noise.link import MAX_LOGIT, Link

__all__ = ["MAX_LOGIT", "Link"]
