"""What the OpenMP runtime allows."""

cdef extern from *:
    """
    #ifdef _OPENMP
    #include <omp.h>
    #else
    #define omp_get_max_threads() 0
    #endif
    """
    int omp_get_max_threads()


def max_threads():
    """The runtime's thread limit, or 0 in a build without OpenMP."""
    return omp_get_max_threads()
