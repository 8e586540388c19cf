"""Figures to check against."""

# Xu, Liu and Geng (2020), Table 3: PML-LD's average precision by data set and mean candidates.
PMLLD_PRECISION = {
    ("emotions", 3): 0.804,
    ("emotions", 4): 0.789,
    ("emotions", 5): 0.741,
    ("scene", 3): 0.863,
    ("scene", 4): 0.839,
    ("scene", 5): 0.797,
    ("yeast", 9): 0.746,
    ("yeast", 10): 0.744,
    ("yeast", 11): 0.738,
    ("yeast", 12): 0.728,
    ("yeast", 13): 0.712,
}

# The same table's other columns, in the same order of rows.
RIVAL_PRECISION = {
    "PMLLC": (0.752, 0.753, 0.664, 0.718, 0.658, 0.546, 0.713, 0.708, 0.699, 0.686, 0.654),
    "PMLFP": (0.781, 0.758, 0.708, 0.762, 0.715, 0.644, 0.738, 0.730, 0.723, 0.709, 0.651),
    "ParticleVLS": (0.800, 0.803, 0.717, 0.830, 0.792, 0.703, 0.744, 0.743, 0.738, 0.726, 0.704),
    "ParticleMAP": (0.800, 0.792, 0.724, 0.826, 0.792, 0.712, 0.722, 0.720, 0.712, 0.699, 0.688),
    "PMLLRS": (0.757, 0.751, 0.714, 0.801, 0.754, 0.699, 0.558, 0.548, 0.527, 0.494, 0.475),
    "FPML": (0.763, 0.754, 0.708, 0.814, 0.757, 0.686, 0.734, 0.726, 0.712, 0.695, 0.650),
}

# Liu, Li and Zhang (2016), Section IV: ten-fold Hamming loss on Social at lambda 0.05.
SWIM_SOCIAL_HAMMING = 0.0226

# Not from the paper: the average precision of an independent NumPy implementation, with every
# tenth row as a query.
SWIM_PRECISION = {
    "arts": 0.572,
    "education": 0.597,
    "entertainment": 0.634,
    "health": 0.733,
    "recreation": 0.565,
    "reference": 0.628,
    "science": 0.515,
    "social": 0.733,
}

# Likewise for MLkNN with ten neighbours, on each file's own split.
MLKNN_PRECISION = {
    "arts": 0.509,
    "education": 0.599,
    "entertainment": 0.602,
    "health": 0.681,
    "recreation": 0.455,
    "reference": 0.619,
    "science": 0.533,
    "social": 0.748,
}
