/* SSE2 or NEON, which every processor has, and the choice of anything wider. */
#define LANE_BYTES 16
#define LANE_TARGET
#define IS_SHORT_LANE_ZERO(bits) (((bits)[0] | (bits)[1]) == 0)
#define IS_LANE_ZERO IS_SHORT_LANE_ZERO
#include "malloc/paths/body.h"

/* glibc has asked the processor already. Asking again takes a virtual machine many microseconds. */
#if defined(__x86_64__) && defined(__GLIBC__) && __has_include(<sys/platform/x86.h>)
#include <sys/platform/x86.h>

uint8_t picket_widest_lanes(void) {
    if (!CPU_FEATURE_ACTIVE(AVX2) || !CPU_FEATURE_ACTIVE(BMI2) || !CPU_FEATURE_ACTIVE(LZCNT)) {
        return 16;
    }
    /* Processors from before VBMI2 lower their clock for 64-byte vectors. All that have it also
     * have VL, whose test in glibc's header shifts into the sign bit. */
    return CPU_FEATURE_ACTIVE(AVX512_VBMI2) ? 64 : 32;
}
#else
uint8_t picket_widest_lanes(void) {
    return 16;
}
#endif
