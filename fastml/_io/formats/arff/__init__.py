"""ARFF files, dense and sparse, with labels marked as Mulan or MEKA marks them."""

from fastml._io.formats.arff.reader import read_arff

__all__ = ["read_arff"]
