#include "trace.h"

#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "script/codec.h"
#include "script/hosted.h"

void *allocate_array(size_t count, size_t size) {
    void *const array = calloc(count + 1, size);
    if (array == NULL) {
        err(1, "cannot hold the trace");
    }
    return array;
}

static script read_script(const char *path) {
    struct stat status;
    const int file = open(path, O_RDONLY);
    if (file < 0 || fstat(file, &status) != 0) {
        err(2, "%s", path);
    }
    if (!S_ISREG(status.st_mode) || status.st_size == 0) {
        errx(2, "%s: not a file with operations in it", path);
    }
    const size_t size = (size_t)status.st_size;
    void *const data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    if (data == MAP_FAILED) {
        err(2, "%s", path);
    }
    script list = {0};
    script_reader reader;
    if (!script_reader_open(&reader, data, size, &script_hosted_memory) ||
        !script_reader_load(&reader, &list, &script_hosted_memory)) {
        errx(2, "%s:%zu: %s", path, reader.error.line, reader.error.cause);
    }
    script_reader_close(&reader);
    munmap(data, size);
    close(file);
    return list;
}

typedef struct builder {
    trace result;
    id_map slot_of;
    uint32_t *sizes; /* by slot; 0 if it is not in use */
    uint32_t *spare_slots;
    size_t spare_count;
    size_t live_bytes;
} builder;

#define NO_SLOT UINT32_MAX

static void name_slot(builder *self, script_id id, uint32_t slot) {
    if (!id_map_put(&self->slot_of, id, slot, &script_hosted_memory)) {
        errx(1, "cannot hold the trace");
    }
}

static void add_step(builder *self, step_kind kind, uint32_t slot, uint32_t size) {
    const uint32_t old_size = self->sizes[slot];
    trace *const result = &self->result;
    result->steps[result->count++] =
        (trace_step){kind, slot, size, old_size < size ? old_size : size};
    self->sizes[slot] = size;
    self->live_bytes = self->live_bytes - old_size + size;
    if (self->live_bytes > result->peak_bytes) {
        result->peak_bytes = self->live_bytes;
    }
}

/* Returns why the operation cannot be replayed, or NULL. */
static const char *add_op(builder *self, const script_op *op) {
    uint32_t slot = 0;
    const bool is_live = id_map_get(&self->slot_of, op->id, &slot) && slot != NO_SLOT;
    if (op->kind == SCRIPT_FREE || op->kind == SCRIPT_FREE_SIZED) {
        if (is_live) {
            add_step(self, STEP_FREE, slot, 0);
            self->spare_slots[self->spare_count++] = slot;
            name_slot(self, op->id, NO_SLOT);
        }
        return NULL;
    }
    if (op->kind >= SCRIPT_OVERFLOW) {
        return "misuse cannot be timed";
    }
    if (op->kind > SCRIPT_REALLOC) {
        return NULL;
    }
    uint32_t size = 0;
    if (__builtin_mul_overflow(op->size, op->kind == SCRIPT_CALLOC ? op->extra : 1, &size)) {
        return "a region cannot serve 4 GiB or more";
    }
    const step_kind kind = op->kind == SCRIPT_REALLOC && is_live ? STEP_REALLOC : STEP_ALLOC;
    if (kind == STEP_ALLOC) {
        slot = self->spare_count > 0 ? self->spare_slots[--self->spare_count]
                                     : (uint32_t)self->result.slots++;
        name_slot(self, op->id, slot);
    }
    add_step(self, kind, slot, size != 0 ? size : 1);
    return NULL;
}

trace load_trace(const char *path) {
    script list = read_script(path);
    builder self = {
        .result.steps = allocate_array(2 * list.count, sizeof(trace_step)),
        .sizes = allocate_array(list.count, sizeof(uint32_t)),
        .spare_slots = allocate_array(list.count, sizeof(uint32_t)),
    };
    for (size_t i = 0; i < list.count; i++) {
        const char *const refusal = add_op(&self, &list.ops[i]);
        if (refusal != NULL) {
            errx(2, "%s: operation %zu: %s", path, i + 1, refusal);
        }
    }
    for (uint32_t slot = 0; slot < self.result.slots; slot++) {
        if (self.sizes[slot] != 0) {
            add_step(&self, STEP_FREE, slot, 0);
        }
    }
    if (self.result.count == 0) {
        errx(2, "%s: allocates nothing", path);
    }
    free(self.sizes);
    free(self.spare_slots);
    id_map_release(&self.slot_of, &script_hosted_memory);
    script_release(&list, &script_hosted_memory);
    return self.result;
}
