"""How tags come to differ from the true labels.

`link` and `rate` fit uniform noise to held-out scores. `evidence` and `hierarchical` learn any
other kind from verdicts, as far as `selection` allows, and `posterior` joins the two. `shares`
says how many tags are wrong, and `cleaning` which of them the evidence lets one change.
"""

from fastml._solvers.noise.link import MAX_LOGIT, Link

__all__ = ["MAX_LOGIT", "Link"]
