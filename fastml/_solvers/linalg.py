"""Dense products on SciPy's BLAS, which LAPACK uses: NumPy's threads would spin against it."""

from scipy.linalg.blas import dgemm

from fastml._core.arrays import Floats


def matmul(left: Floats, right: Floats) -> Floats:
    """left @ right in C order, without copying a factor that lies in either order."""
    # BLAS works in Fortran order, so it is asked for right.T @ left.T.
    flip_first = right.flags.f_contiguous
    flip_second = left.flags.f_contiguous
    first = right if flip_first else right.T
    second = left if flip_second else left.T
    return dgemm(1.0, first, second, trans_a=flip_first, trans_b=flip_second).T
