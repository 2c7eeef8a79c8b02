#include "script/id_map.h"

#include "script/array.h"
#include "script/mix.h"

typedef struct id_map_entry {
    uint64_t key;
    uint32_t value;
    bool used;
} entry;

/* Neighbouring keys, which traces use together, share a cache line. */
static entry *slot_for(const id_map *map, uint64_t key) {
    size_t index = (size_t)(script_mix(key >> 2) << 2 | (key & 3));
    for (;; index++) {
        entry *const slot = &map->entries[index & (map->capacity - 1)];
        if (!slot->used || slot->key == key) {
            return slot;
        }
    }
}

static bool grow(id_map *map, const script_memory *memory) {
    id_map larger = {.capacity = map->capacity, .count = map->count};
    larger.entries = script_array_grow(NULL, &larger.capacity, sizeof(entry), memory);
    if (larger.entries == NULL) {
        return false;
    }
    __builtin_memset(larger.entries, 0, larger.capacity * sizeof(entry));
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->entries[i].used) {
            *slot_for(&larger, map->entries[i].key) = map->entries[i];
        }
    }
    id_map_release(map, memory);
    *map = larger;
    return true;
}

bool id_map_get(const id_map *map, uint64_t key, uint32_t *value) {
    if (map->count == 0) {
        return false;
    }
    const entry *const slot = slot_for(map, key);
    if (slot->used) {
        *value = slot->value;
    }
    return slot->used;
}

bool id_map_put(id_map *map, uint64_t key, uint32_t value, const script_memory *memory) {
    if (map->count >= map->capacity / 2 && !grow(map, memory)) {
        return false;
    }
    entry *const slot = slot_for(map, key);
    map->count += !slot->used;
    *slot = (entry){key, value, true};
    return true;
}

void id_map_release(id_map *map, const script_memory *memory) {
    script_array_release(map->entries, map->capacity, sizeof(entry), memory);
    *map = (id_map){0};
}
