"""Estimators for candidate labels, which hold the true labels and some false ones."""

from fastml.audit.cleaning import Cleaning
from fastml.noise.model import NoiseModel
from fastml.noise.populations import Population
from fastml.partial._audit import SuspectLabel
from fastml.partial._confidence_rankers import PMLFP, PMLLC
from fastml.partial._cuts import FewTagsWarning
from fastml.partial._fpml import FPML
from fastml.partial._label_enhancer import LabelEnhancer
from fastml.partial._noise_aware import NoiseAwareClassifier
from fastml.partial._particle import ParticleMAP, ParticleVLS
from fastml.partial._pmlld import PMLLD
from fastml.partial._pmllenfn import PMLLENFN
from fastml.partial._pmllrs import PMLLRS
from fastml.partial._pmlni import PMLNI
from fastml.partial._rates import UncertainRateWarning
from fastml.partial._schirn import Schirn
from fastml.scoring.explanation import Explanation
from fastml.scoring.giveaways import GiveawayWarning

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
