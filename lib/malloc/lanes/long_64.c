#ifdef __x86_64__
#define LANE_BYTES 64
#define LANE_TARGET __attribute__((target("avx512f,bmi2")))
#include "malloc/lanes/long_body.h"
#endif
