/* Two textbook interfaces, as thin layers on the region heap and with all of its checks.
 *
 * Each keeps one global pointer, keeps all else in mapped memory, and never calls malloc. Neither
 * is safe from several threads at once. They need a hosted system. */
#ifndef PICKET_CLASSIC_H
#define PICKET_CLASSIC_H

#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One fixed region. A fault is printed on stderr, and the call fails. */

/* Maps `size` bytes, rounded up to pages; the heap's own records come out of them. Returns 0, or -1
 * for a size below 1, a second call, or no memory. */
int Mem_Init(int size);

/* NULL when nothing fits, for a negative size, and before Mem_Init. */
void *Mem_Alloc(int size);

/* 0, also for NULL. -1 for a double free or any other fault, with the heap intact. */
int Mem_Free(void *block);

/* 0, or -1 after printing on stderr which rule broke and where. */
int Mem_Check(void);

/* Address-ordered lists, on a heap that grows by at least 12,000 bytes at a time, up to 4 GiB. A
 * fault is printed on stderr, and the process aborts. */

/* NULL for a size of 0, and when the system has no more memory. */
void *getmem(uintptr_t size);
void freemem(void *block);

/* The storage acquired so far, and the bytes and blocks of it that are free, headers included.
 * Blocks that are held back from reuse count as free. Any pointer may be NULL. */
void get_mem_stats(uintptr_t *total, uintptr_t *free_bytes, uintptr_t *free_blocks);

/* Prints one free block a line, in address order: its address and its size, both in hexadecimal,
 * and "held" if it is held back. */
void print_heap(FILE *out);

/* Aborts on a broken rule, after printing it. */
void check_heap(void);

#ifdef __cplusplus
}
#endif

#endif
