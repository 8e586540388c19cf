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
