/* The compiler's own unwinder reads the tables that exceptions use, so a program needs no frame
 * pointers. libc's backtrace would load a library, which allocates. */
#include "malloc/report/stack.h"

#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>
#include <unwind.h>

#include "core/text.h"
#include "malloc/libc/module.h"
#include "malloc/libc/process.h"

typedef struct unwinding {
    call_stack *stack;
    bool before_signal_frame;
} unwinding;

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *argument) {
    unwinding *const walk = argument;
    int was_interrupted = 0;
    const uintptr_t address = _Unwind_GetIPInfo(context, &was_interrupted);
    if (was_interrupted && walk->before_signal_frame) {
        walk->before_signal_frame = false;
        walk->stack->depth = 0;
    }
    if (address == 0) {
        return _URC_END_OF_STACK;
    }
    walk->stack->frames[walk->stack->depth++] = was_interrupted ? address : address - 1;
    return walk->stack->depth < STACK_FRAMES_MAX ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* A wholly static program cannot unwind at its two ends. libc allocates before it can look up
 * tables, and the last destructor withdraws them, calling free under the unwinder's lock. */
static _Atomic bool is_under_way;

__attribute__((constructor(101))) static void note_start(void) {
    is_under_way = true;
}

__attribute__((destructor)) static void note_end(void) {
    is_under_way = false;
}

/* The unwinder aborts if it finds no table for its own caller. */
static bool can_unwind_from(void *address) {
    return getauxval(AT_BASE) != 0 ||
           (is_under_way && _Unwind_FindEnclosingFunction(address) != NULL);
}

void picket_stack_take(call_stack *stack, bool interrupted) {
    stack->depth = 0;
    if (can_unwind_from(__builtin_return_address(0))) {
        _Unwind_Backtrace(add_frame, &(unwinding){stack, interrupted});
    }
}

typedef struct module {
    uintptr_t address; /* that was asked for */
    const char *path;  /* NULL if no module has the address */
    uintptr_t bias;    /* of its addresses, against those that it was linked at */
    bool is_program;
} module;

static int match_module(struct dl_phdr_info *info, size_t info_size, void *argument) {
    (void)info_size;
    module *const found = argument;
    if (loaded_part_at(info, found->address) != NULL) {
        found->path = info->dlpi_name;
        found->bias = info->dlpi_addr;
        return 1;
    }
    found->is_program = false; /* which comes first */
    return 0;
}

static module module_at(uintptr_t address) {
    module found = {.address = address, .is_program = true};
    dl_iterate_phdr(match_module, &found);
    return found;
}

/* The innermost frames are in the module that holds this code. */
static size_t frames_in_own_module(const uintptr_t *frames, size_t depth) {
    const module own = module_at((uintptr_t)picket_stack_take);
    size_t count = 0;
    while (count < depth && module_at(frames[count]).path == own.path) {
        count++;
    }
    return count;
}

bool picket_stack_starts_in_loader(const uintptr_t *frames, size_t depth) {
    const size_t first = frames_in_own_module(frames, depth);
    const uintptr_t loader = getauxval(AT_BASE);
    return first < depth && loader != 0 && module_at(frames[first]).bias == loader;
}

static void add_path(text_buffer *line, const module *home) {
    if (!home->is_program) {
        picket_text_add(line, home->path);
        return;
    }
    const ssize_t length = readlink("/proc/self/exe", line->start + line->length, PATH_MAX);
    if (length > 0) {
        line->length += (size_t)length;
    } else {
        picket_text_add(line, (const char *)getauxval(AT_EXECFN));
    }
}

static void print_frame(size_t number, uintptr_t address) {
    char storage[PATH_MAX + 80];
    text_buffer line = {storage, sizeof storage, 0};
    picket_text_add(&line, "    #");
    picket_text_add_number(&line, number, 10);
    picket_text_add(&line, " 0x");
    picket_text_add_number(&line, address, 16);
    picket_text_add(&line, " (");
    const module home = module_at(address);
    if (home.path == NULL) {
        picket_text_add(&line, "unknown module");
    } else {
        add_path(&line, &home);
        picket_text_add(&line, "+0x");
        picket_text_add_number(&line, address - home.bias, 16);
    }
    picket_text_add(&line, ")\n");
    picket_process_log(storage, line.length);
}

void picket_stack_print(const uintptr_t *frames, size_t depth) {
    /* Linked from the archive, picket's frames cannot be told from the program's. */
    const char *const own_path = module_at((uintptr_t)picket_stack_take).path;
    const bool is_shared = own_path != NULL && strstr(own_path, "libpicket-malloc") != NULL;
    const size_t first = is_shared ? frames_in_own_module(frames, depth) : 0;
    for (size_t i = first; i < depth; i++) {
        print_frame(i - first, frames[i]);
    }
}
