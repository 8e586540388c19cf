/* Compiles a function once for each x86-64 SIMD level; the loader picks the best that the CPU has. */
#include <limits.h> /* defines __GLIBC__, whose loader does the picking */

/* Unroll-and-jam would spill the sums that the loops keep in registers. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 12
#define FASTML_SIMD __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"), \
                                   optimize("no-loop-unroll-and-jam")))
#else
#define FASTML_SIMD
#endif
