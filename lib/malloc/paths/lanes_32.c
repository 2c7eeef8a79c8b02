/* AVX2. */
#ifdef __x86_64__
#include <immintrin.h>

#define LANE_BYTES 32
#define LANE_TARGET __attribute__((target("avx2,bmi2")))
#define IS_SHORT_LANE_ZERO(bits) _mm_testz_si128(bits, bits)
#define IS_LANE_ZERO(bits) _mm256_testz_si256(bits, bits)
#include "malloc/paths/body.h"
#endif
