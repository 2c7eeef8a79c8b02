/* The script engine needs these. The heap does not: size.sh links it without them. */
#include <stddef.h>
#include <stdint.h>

void *memset(void *to, int value, size_t size) {
    for (size_t i = 0; i < size; i++) {
        ((volatile uint8_t *)to)[i] = (uint8_t)value;
    }
    return to;
}

void *memmove(void *to, const void *from, size_t size) {
    for (size_t i = 0; i < size; i++) {
        const size_t at = (uintptr_t)to < (uintptr_t)from ? i : size - 1 - i;
        ((volatile uint8_t *)to)[at] = ((const uint8_t *)from)[at];
    }
    return to;
}

void *memcpy(void *to, const void *from, size_t size) {
    return memmove(to, from, size);
}

int memcmp(const void *left, const void *right, size_t size) {
    int order = 0;
    for (size_t i = 0; i < size && order == 0; i++) {
        order = ((const uint8_t *)left)[i] - ((const uint8_t *)right)[i];
    }
    return order;
}
