from fastml._core.reference._ranking import ranking_counts as ranking_counts
from fastml._core.reference._ranking import set_counts as set_counts
