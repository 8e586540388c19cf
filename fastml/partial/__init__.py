"""Estimators for candidate labels, which hold the true labels and some false ones."""

from fastml._solvers.noise.populations import Population
from fastml.partial._audit import SuspectLabel
from fastml.partial._cleaning import Cleaning
from fastml.partial._confidence_rankers import PMLFP, PMLLC
from fastml.partial._cuts import FewTagsWarning
from fastml.partial._explanation import Explanation
from fastml.partial._fpml import FPML
from fastml.partial._giveaways import GiveawayWarning
from fastml.partial._label_enhancer import LabelEnhancer
from fastml.partial._noise_aware import NoiseAwareClassifier
from fastml.partial._noise_model import NoiseModel
from fastml.partial._particle import ParticleMAP, ParticleVLS
from fastml.partial._pmlld import PMLLD
from fastml.partial._pmllenfn import PMLLENFN
from fastml.partial._pmllrs import PMLLRS
from fastml.partial._pmlni import PMLNI
from fastml.partial._rates import UncertainRateWarning
from fastml.partial._schirn import Schirn

__all__ = [
    "FPML",
    "PMLFP",
    "PMLLC",
    "PMLLD",
    "PMLLENFN",
    "PMLLRS",
    "PMLNI",
    "Cleaning",
    "Explanation",
    "FewTagsWarning",
    "GiveawayWarning",
    "LabelEnhancer",
    "NoiseAwareClassifier",
    "NoiseModel",
    "ParticleMAP",
    "ParticleVLS",
    "Population",
    "Schirn",
    "SuspectLabel",
    "UncertainRateWarning",
]
