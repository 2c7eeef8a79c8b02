/* A hash table from 64-bit keys to 32-bit values. All zeros are an empty one. */
#ifndef PICKET_SCRIPT_ID_MAP_H
#define PICKET_SCRIPT_ID_MAP_H

#include "script/script.h"

typedef struct id_map {
    struct id_map_entry *entries;
    size_t capacity;
    size_t count;
} id_map;

bool id_map_get(const id_map *map, uint64_t key, uint32_t *value);

/* Returns false when memory runs out. */
bool id_map_put(id_map *map, uint64_t key, uint32_t value, const script_memory *memory);

void id_map_release(id_map *map, const script_memory *memory);

#endif
