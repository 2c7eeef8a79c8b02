/* SSE2 or NEON, which every processor has. */
#define LANE_BYTES 16
#define LANE_TARGET
#define IS_SHORT_LANE_ZERO(bits) (((bits)[0] | (bits)[1]) == 0)
#define IS_LANE_ZERO IS_SHORT_LANE_ZERO
#include "malloc/paths/body.h"
