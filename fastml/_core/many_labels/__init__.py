"""Linear models for many labels: one-vs-rest, and label trees."""
