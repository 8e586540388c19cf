cdef extern from "_simd.h":
    # The return type of a void function whose loops use the widest SIMD that the CPU has.
    ctypedef void simd_void "FASTML_SIMD void"

# Sums are kept in this many independent parts, which lets the compiler vectorise them
# without being allowed to reorder floating-point arithmetic.
cdef enum:
    LANES = 16


cdef inline double sum_lanes(const double* lanes) noexcept nogil:
    cdef double folded[4]
    cdef int lane
    for lane in range(4):
        folded[lane] = (lanes[lane] + lanes[lane + 8]) + (lanes[lane + 4] + lanes[lane + 12])
    return (folded[0] + folded[2]) + (folded[1] + folded[3])
