"""The formats of benchmark files: ARFF, MATLAB and LIBSVM."""
