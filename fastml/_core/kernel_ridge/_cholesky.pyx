"""The inverse of a Cholesky factor by recursion, so that nearly all of the work is matrix products.

OpenBLAS's triangular solves, on which its potrf and trtri rest, are far slower than those. Here
each small diagonal block is inverted as soon as it is factored, and a solve multiplies by it.
To BLAS the matrix is column-major, so it sees the upper triangle and the factor R = L'.
"""

from cython cimport floating
from scipy.linalg.cython_blas cimport dgemm, dsyrk, dtrmm, sgemm, ssyrk, strmm
from scipy.linalg.cython_lapack cimport dpotrf, dtrtri, spotrf, strtri

cdef enum:
    BLOCK = 64  # larger ones would lose accuracy


def invert_cholesky(floating[:, ::1] matrix):
    cdef int n = matrix.shape[0], failed
    with nogil:
        failed = factor(&matrix[0, 0], n, n)
        if not failed:
            invert(&matrix[0, 0], n, n)
    return not failed


cdef inline int half(int n) noexcept nogil:
    return (n + BLOCK) // (2 * BLOCK) * BLOCK


cdef int factor(floating* a, int n, int stride) noexcept nogil:
    """Overwrite `a` with R, but its diagonal blocks with their inverses. Returns LAPACK's status."""
    cdef int status, top = half(n), rest = n - top
    cdef floating one = 1, minus = -1
    if n <= BLOCK:
        if floating is float:
            spotrf("U", &n, a, &stride, &status)
            if not status:
                strtri("U", "N", &n, a, &stride, &status)
        else:
            dpotrf("U", &n, a, &stride, &status)
            if not status:
                dtrtri("U", "N", &n, a, &stride, &status)
        return status
    cdef floating* panel = a + <Py_ssize_t>top * stride
    status = factor(a, top, stride)
    if status:
        return status
    solve(a, top, panel, rest, stride)
    if floating is float:
        ssyrk("U", "T", &rest, &top, &minus, panel, &stride, &one, panel + top, &stride)
    else:
        dsyrk("U", "T", &rest, &top, &minus, panel, &stride, &one, panel + top, &stride)
    return factor(panel + top, rest, stride)


cdef void solve(floating* r, int n, floating* b, int width, int stride) noexcept nogil:
    """b = R'^-1 b, with R as `factor` leaves it."""
    cdef int top = half(n), rest = n - top
    cdef floating one = 1, minus = -1
    if n <= BLOCK:
        multiply("L", "T", n, width, one, r, b, stride)
        return
    cdef floating* panel = r + <Py_ssize_t>top * stride
    solve(r, top, b, width, stride)
    if floating is float:
        sgemm("T", "N", &rest, &width, &top, &minus, panel, &stride, b, &stride, &one, b + top, &stride)
    else:
        dgemm("T", "N", &rest, &width, &top, &minus, panel, &stride, b, &stride, &one, b + top, &stride)
    solve(panel + top, rest, b + top, width, stride)


cdef void invert(floating* r, int n, int stride) noexcept nogil:
    """Finish the inverse of R, as `factor` leaves it."""
    cdef int top = half(n), rest = n - top
    cdef floating one = 1, minus = -1
    if n <= BLOCK:
        return
    cdef floating* panel = r + <Py_ssize_t>top * stride
    invert(r, top, stride)
    invert(panel + top, rest, stride)
    multiply("L", "N", top, rest, minus, r, panel, stride)
    multiply("R", "N", top, rest, one, panel + top, panel, stride)


cdef void multiply(
    char* side, char* transposed, int height, int width, floating scale,
    floating* triangle, floating* b, int stride,
) noexcept nogil:
    if floating is float:
        strmm(side, "U", transposed, "N", &height, &width, &scale, triangle, &stride, b, &stride)
    else:
        dtrmm(side, "U", transposed, "N", &height, &width, &scale, triangle, &stride, b, &stride)
