"""Dense products on SciPy's BLAS, which LAPACK uses: NumPy's threads would spin against it."""

from scipy.linalg.blas import dgemm

from fastml._core.arrays import Floats


def matmul(left: Floats, right: Floats) -> Floats:
    """left @ right in C order, without copying a factor that lies in either order."""
    first, flip_first = (right, True) if right.flags.f_contiguous else (right.T, False)
    second, flip_second = (left, True) if left.flags.f_contiguous else (left.T, False)
    return dgemm(1.0, first, second, trans_a=flip_first, trans_b=flip_second).T
