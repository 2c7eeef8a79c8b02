/* What picket reports when it finds misuse or damage. Shared by both engines. */
#ifndef PICKET_FAULT_H
#define PICKET_FAULT_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The result of a call, and the kind of a fault. */
typedef enum picket_status {
    PICKET_OK = 0,
    PICKET_OVERFLOW,         /* a byte past the requested size changed */
    PICKET_UNDERFLOW,        /* a byte before the block changed */
    PICKET_DOUBLE_FREE,      /* free, or any other call, on a block that is already freed */
    PICKET_INVALID_POINTER,  /* a pointer that the heap never returned */
    PICKET_WRITE_AFTER_FREE, /* freed memory changed */
    PICKET_WRONG_SIZE,       /* a sized free gave the wrong size or alignment */
    PICKET_CORRUPT,          /* the heap's own records disagree; the rule says how */
    PICKET_BAD_ARGUMENT,     /* not a fault: the call was refused and nothing is reported */
} picket_status;

/* The call during which a fault was found. */
typedef enum picket_call {
    PICKET_CALL_ALLOC,
    PICKET_CALL_REALLOC,
    PICKET_CALL_FREE, /* sized or not */
    PICKET_CALL_SIZE,
    PICKET_CALL_CHECK,
    PICKET_CALL_ITERATE,
    PICKET_CALL_TRIM, /* giving memory back, also at a thread's exit */
} picket_call;

/* The invariants that the walkers check. */
typedef enum picket_rule {
    PICKET_RULE_NONE = 0, /* a bad argument, which leaves nothing for a walker to find */

    /* Both engines. */
    PICKET_RULE_CANARY,
    PICKET_RULE_WIPED,
    PICKET_RULE_COUNTERS,

    /* The region heap. */
    PICKET_RULE_CONTROL,
    PICKET_RULE_TAG,
    PICKET_RULE_TILING,
    PICKET_RULE_FOOTER,
    PICKET_RULE_NEIGHBOUR_BIT,
    PICKET_RULE_COALESCED,
    PICKET_RULE_LINK,
    PICKET_RULE_RIGHT_LIST,
    PICKET_RULE_LISTED,
    PICKET_RULE_ORDER,
    PICKET_RULE_BITMAP,
    PICKET_RULE_QUARANTINE,

    /* The process allocator. */
    PICKET_RULE_PAGE_MAP,
    PICKET_RULE_STATE,
    PICKET_RULE_QUEUE,
    PICKET_RULE_OWNER,
    PICKET_RULE_RANGE,
} picket_rule;

#define PICKET_SIZE_UNKNOWN ((size_t)-1)

typedef struct picket_fault {
    picket_status kind;
    picket_call call;
    picket_rule rule;
    /* The block concerned or, for a bad pointer, that pointer. For damage that belongs to no block,
     * the heap itself. */
    const void *block;
    /* The size that was requested for the block, or PICKET_SIZE_UNKNOWN. */
    size_t size;
    /* The first damaged byte, counted from `block`: -1 is the byte before it. 0 if none is. */
    ptrdiff_t offset;
} picket_fault;

/* Called for each fault in place of the default, which prints the fault and aborts. If it returns,
 * the call that found the fault fails. It must not call a region heap that reports to it. */
typedef void picket_fault_handler(const picket_fault *fault, void *context);

/* Names that are fit for a message, such as "write after free", "realloc" and "canary". */
const char *picket_status_name(picket_status status);
const char *picket_call_name(picket_call call);
const char *picket_rule_name(picket_rule rule);

/* Room for the text of any fault. */
#define PICKET_FAULT_TEXT_MAX 384

/* Describes a fault in one line, without a newline. Like snprintf, it cuts the text to fit and
 * ends it with a NUL; it returns the length written. It does not allocate or read the block. */
size_t picket_fault_format(const picket_fault *fault, char *text, size_t capacity);

#ifdef __cplusplus
}
#endif

#endif
