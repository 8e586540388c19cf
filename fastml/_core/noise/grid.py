"""The strengths of a cell that the rater model sums over."""

import numpy as np

# In standard deviations. Most labels are absent from most rows, so it reaches further down than up.
GRID = 0.3 * (np.arange(32) - 17.5)
