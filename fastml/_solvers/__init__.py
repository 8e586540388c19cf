"""The maths of each method, on plain arrays and without scikit-learn."""
