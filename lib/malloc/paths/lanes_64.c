/* AVX-512. */
#ifdef __x86_64__
#include <immintrin.h>

#define LANE_BYTES 64
#define LANE_TARGET __attribute__((target("avx512f,avx512vl,bmi2")))
#define IS_SHORT_LANE_ZERO(bits) _mm_testz_si128(bits, bits)
#define IS_LANE_ZERO(bits) (_mm512_test_epi64_mask(bits, bits) == 0)
#include "malloc/paths/body.h"
#endif
