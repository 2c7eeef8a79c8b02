#ifdef __x86_64__
#define LANE_BYTES 32
#define LANE_TARGET __attribute__((target("avx2,bmi2")))
#include "malloc/lanes/long_body.h"
#endif
