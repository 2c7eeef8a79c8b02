/* A script is a header and a list of operations. docs/scripts.md describes its forms.
 *
 * The codecs, model and runner do no I/O and call no libc, though the compiler may call memcpy,
 * memmove, memset and memcmp. fuzz/CMakeLists.txt lists them apart from the hosted files. */
#ifndef PICKET_SCRIPT_SCRIPT_H
#define PICKET_SCRIPT_SCRIPT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SCRIPT_VERSION = 1 };

/* Memory from the caller. `obtain` gives 16-byte aligned bytes of any content, or NULL. */
typedef struct script_memory {
    void *(*obtain)(void *context, size_t size);
    void (*release)(void *context, void *memory, size_t size);
    void *context;
} script_memory;

/* An id names a pointer variable. It is NULL until an allocation sets it, and keeps its value after
 * a free. Allocating to an id in use leaves the earlier block live, without a name. */
typedef uint32_t script_id;
#define SCRIPT_ID_MAX UINT32_C(0xFFFFFFEF)
#define SCRIPT_ID_NULL UINT32_C(0xFFFFFFF0)
#define SCRIPT_ID_REGION UINT32_C(0xFFFFFFF1)   /* the first byte of the subject's memory */
#define SCRIPT_ID_STACK UINT32_C(0xFFFFFFF2)    /* readable memory outside any heap */
#define SCRIPT_ID_FOREIGN UINT32_C(0xFFFFFFF3)  /* a live block of another heap */
#define SCRIPT_ID_UNMAPPED UINT32_C(0xFFFFFFF4) /* an address that cannot be read */

/* As the size of a sized free: whatever was requested for the block. */
#define SCRIPT_OWN_SIZE UINT64_MAX

/* POINTER is `id` plus `offset`. The other operands are named after the field that holds them.
 * The writes come last. */
typedef enum script_kind {
    SCRIPT_ALLOC,      /* id size */
    SCRIPT_CALLOC,     /* id extra=count size */
    SCRIPT_ALIGNED,    /* id size extra=alignment */
    SCRIPT_REALLOC,    /* POINTER size; sets id */
    SCRIPT_FREE,       /* POINTER */
    SCRIPT_FREE_SIZED, /* POINTER size extra=alignment, or 0 for none */
    SCRIPT_SIZE,       /* POINTER: asks for the block's size */
    SCRIPT_LARGEST,    /* id: asks for the largest request, and makes it */
    SCRIPT_EXTEND,     /* size: adds spare memory to the region by hand */
    SCRIPT_FAIL,       /* size=count extra=after: that many requests for more memory will fail */
    SCRIPT_ITERATE,    /* size: visits that many blocks, or all for 0 */
    SCRIPT_CHECK,      /* size: a step of the walker with that budget, or a whole walk for 0 */
    SCRIPT_TRIM,       /* gives idle memory back */
    SCRIPT_EXIT,       /* the thread ends; its number may be used again for a new one */
    SCRIPT_BURST, /* size extra=count: allocates that many blocks without names, and frees them */
    SCRIPT_FORK,  /* size: a handler allocates that much, and the thread goes on as the child */
    SCRIPT_RACE,  /* id: this thread and the next free the block at the same moment */
    SCRIPT_MAPPINGS,  /* size: the process runs out of mappings after protecting that many pages */
    SCRIPT_FORGE,     /* id: falsifies each record of the block in turn, for the walker to find */
    SCRIPT_SABOTAGE,  /* size=call extra=moment: that call meets a changed callback */
    SCRIPT_ANOTHER,   /* size extra=limit: makes, tries and ends a second allocator */
    SCRIPT_OVERFLOW,  /* id extra=mask: flips bits of the first byte past the requested size */
    SCRIPT_UNDERFLOW, /* id extra=mask: flips bits of the byte before the block */
    SCRIPT_FLIP,      /* POINTER extra=mask */
    SCRIPT_WRITE,     /* POINTER extra=byte */
    SCRIPT_SCRIBBLE,  /* POINTER size=length extra=key: noise made from the key; zeros for 0 */
    SCRIPT_KIND_COUNT
} script_kind;

/* Fields that the kind does not use are zero. */
typedef struct script_op {
    uint64_t size;
    uint64_t extra;
    script_kind kind;
    script_id id;
    int32_t offset;
    uint32_t thread;
} script_op;

/* What a script runs on, and which of its operations are carried out. The values are stored. */
typedef enum script_target {
    SCRIPT_TARGET_HEAP,   /* the region heap: every operation, at any size */
    SCRIPT_TARGET_MALLOC, /* the process allocator, likewise */
    SCRIPT_TARGET_HEAP_OPS,
    SCRIPT_TARGET_HEAP_MISUSE,
    SCRIPT_TARGET_HEAP_DAMAGE,
    SCRIPT_TARGET_MALLOC_OPS,
    SCRIPT_TARGET_MALLOC_MISUSE,
    SCRIPT_TARGET_CUSTOM, /* a user's own allocator */
    SCRIPT_TARGET_COUNT
} script_target;

/* The values are stored. A setting of 0 is the default. */
typedef enum script_setting {
    SCRIPT_SET_REGION, /* bytes; 0 is a region that grows as the script needs */
    SCRIPT_SET_SPARE,  /* bytes after the region, for extend and growth */
    SCRIPT_SET_GROW,   /* the growth callback gives multiples of this; 0 is no callback */
    SCRIPT_SET_SKEW,   /* the region starts this far past an aligned address */
    SCRIPT_SET_SECRET,
    SCRIPT_SET_NO_WIPE,
    SCRIPT_SET_LISTS,
    SCRIPT_SET_ADDRESS_ORDER,
    SCRIPT_SET_NO_QUARANTINE,
    SCRIPT_SET_QUARANTINE_BLOCKS,
    SCRIPT_SET_QUARANTINE_BYTES,
    SCRIPT_SET_LOCKS,

    /* The process allocator's, mostly the limits in its instance_config. */
    SCRIPT_SET_PAGE,
    SCRIPT_SET_SMALL_LIMIT,
    SCRIPT_SET_SLAB_SLOTS,
    SCRIPT_SET_QUEUE_SLOTS,
    SCRIPT_SET_SEGMENT_UNITS,
    SCRIPT_SET_BUCKETS,
    SCRIPT_SET_RECHECK_PERIOD,
    SCRIPT_SET_KEPT_RANGES,
    SCRIPT_SET_IDLE_LIMIT,
    SCRIPT_SET_MAPPING_BUDGET,
    SCRIPT_SET_HUGE_AFTER,
    SCRIPT_SET_MEMORY_LIMIT,
    SCRIPT_SET_NO_LIGHT_GUARDS, /* as on a kernel before 6.13 */
    SCRIPT_SET_NO_SIZE_CHECK,
    SCRIPT_SET_GUARD_EVERY, /* one allocation in this many lies against a guard page */

    /* The region heap's again. */
    SCRIPT_SET_INTERFACE, /* a script_interface */
    SCRIPT_SET_WATCHED,   /* it tells AddressSanitizer which bytes are live */

    SCRIPT_SET_MAPPED_LIMIT, /* bytes that the process allocator's page source maps at once */
    SCRIPT_SET_LANES,        /* bytes in its vectors, if the processor has wider ones */
    SCRIPT_SETTING_COUNT
} script_setting;

typedef enum script_interface {
    SCRIPT_INTERFACE_CREATE, /* picket_heap_create, in the runner's region */
    SCRIPT_INTERFACE_MAP,
    SCRIPT_INTERFACE_MEM, /* Mem_Init and its family */
    SCRIPT_INTERFACE_GETMEM,
    SCRIPT_INTERFACE_COUNT
} script_interface;

/* All zeros are the defaults. */
typedef struct script_header {
    script_target target;
    uint64_t settings[SCRIPT_SETTING_COUNT];
} script_header;

typedef struct script {
    script_header header;
    script_op *ops;
    size_t count;
    size_t capacity;
} script;

/* Returns false when memory runs out. */
bool script_append(script *list, const script_op *op, const script_memory *memory);
void script_release(script *list, const script_memory *memory);

/* The grammar, which drives both codecs, the mutator and the shrinker. */

typedef enum script_subject_operand {
    SCRIPT_TAKES_NOTHING,
    SCRIPT_TAKES_ID,
    SCRIPT_TAKES_POINTER,
} script_subject_operand;

typedef struct script_operand {
    const char *name; /* NULL past the last */
    bool is_extra;    /* held in `extra`, not in `size` */
    bool optional;    /* in text, where `fallback` stands for it */
    uint64_t fallback;
    uint64_t max;
} script_operand;

enum { SCRIPT_MAX_OPERANDS = 2 };

typedef struct script_kind_info {
    const char *name;
    script_subject_operand takes;
    script_operand operands[SCRIPT_MAX_OPERANDS];
} script_kind_info;

typedef struct script_setting_info {
    const char *name;
    uint64_t max;
    const char *words[4]; /* for each value, if the setting is a choice */
} script_setting_info;

typedef enum script_mode {
    SCRIPT_MODE_VALID,  /* misuse is left out, and a freed id counts as NULL */
    SCRIPT_MODE_MISUSE, /* misuse is carried out, and the model predicts each diagnosis */
    SCRIPT_MODE_DAMAGE, /* valid calls, and arbitrary bytes written anywhere in the region */
} script_mode;

/* A region heap of 1 MiB or more has a policy of its own. So a fuzz target leaves such a region
 * uncut, from a little under that size, to which it can grow. */
enum { SCRIPT_ROOMY_LEAST = 1020 << 10, SCRIPT_ROOMY_MOST = 1152 << 10 };

typedef struct script_target_info {
    const char *name;
    script_mode mode;
    bool is_malloc;
    uint32_t kinds;      /* a bit for each script_kind that it carries out */
    uint32_t settings;   /* a bit for each script_setting that it reads */
    uint32_t max_region; /* a fuzz target cuts the region and the spare to this; 0 is no bound */
} script_target_info;

extern const script_kind_info script_kinds[SCRIPT_KIND_COUNT];
extern const script_setting_info script_settings[SCRIPT_SETTING_COUNT];
extern const script_target_info script_targets[SCRIPT_TARGET_COUNT];

static inline size_t script_operand_count(script_kind kind) {
    const script_operand *const operands = script_kinds[kind].operands;
    return (size_t)(operands[0].name != NULL) + (size_t)(operands[1].name != NULL);
}

static inline uint64_t script_operand_get(const script_op *op, const script_operand *operand) {
    return operand->is_extra ? op->extra : op->size;
}

static inline void script_operand_set(script_op *op, const script_operand *operand,
                                      uint64_t value) {
    *(operand->is_extra ? &op->extra : &op->size) = value;
}

#endif
