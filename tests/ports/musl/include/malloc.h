/* glibc's extensions, which picket defines on any libc and the tests call. */
#ifndef PICKET_PORTS_MALLOC_H
#define PICKET_PORTS_MALLOC_H
#pragma GCC system_header

#include_next <malloc.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { M_TRIM_THRESHOLD = -1, M_MMAP_THRESHOLD = -3, M_ARENA_MAX = -8 };

struct mallinfo2 {
    size_t arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks, keepcost;
};

struct mallinfo2 mallinfo2(void);
int malloc_info(int options, FILE *out);
void malloc_stats(void);
int malloc_trim(size_t pad);
int mallopt(int parameter, int value);
void *pvalloc(size_t size);

#ifdef __cplusplus
}
#endif

#endif
