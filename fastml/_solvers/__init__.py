"""The maths of each method, on plain arrays and without scikit-learn.

Each folder is a family of methods, and the files here serve several. Pickles of version 0.1.0 name
`calibration`, `kernels`, `linear`, `noise` and `scaling`, so those stay where they are.
"""
