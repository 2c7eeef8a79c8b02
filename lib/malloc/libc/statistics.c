/* The heap's figures, in picket's form and in each of glibc's. */
#include <errno.h>
#include <stdio.h>

#include "core/port.h"
#include "core/text.h"
#include "malloc/libc/process.h"

EXPORTED picket_malloc_statistics picket_malloc_get_statistics(void) {
    instance *const heap = picket_process_heap();
    return heap != NULL ? picket_instance_statistics(heap) : (picket_malloc_statistics){0};
}

/* glibc's layout. Older versions and other C libraries do not declare it. */
struct mallinfo2 {
    size_t arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks, keepcost;
};

EXPORTED struct mallinfo2 mallinfo2(void) {
    const picket_malloc_statistics now = picket_malloc_get_statistics();
    const size_t held = larger(now.used_bytes + now.idle_bytes, now.live_bytes);
    return (struct mallinfo2){
        .arena = held - now.large_bytes,
        .hblks = now.large_blocks,
        .hblkhd = now.large_bytes,
        .uordblks = now.live_bytes - now.large_bytes,
        .fordblks = held - now.live_bytes,
        .keepcost = now.idle_bytes,
    };
}

EXPORTED int malloc_info(int options, FILE *stream) {
    if (options != 0) {
        errno = EINVAL;
        return -1;
    }
    const picket_malloc_statistics now = picket_malloc_get_statistics();
    const int written =
        fprintf(stream,
                "<malloc version=\"1\">\n"
                "<total type=\"live\" count=\"%zu\" size=\"%zu\"/>\n"
                "<total type=\"mmap\" count=\"%zu\" size=\"%zu\"/>\n"
                "<total type=\"idle\" size=\"%zu\"/>\n"
                "<system type=\"current\" size=\"%zu\"/>\n"
                "<system type=\"max\" size=\"%zu\"/>\n"
                "<aspace type=\"total\" size=\"%zu\"/>\n"
                "</malloc>\n",
                now.live_blocks, now.live_bytes, now.large_blocks, now.large_bytes, now.idle_bytes,
                now.used_bytes, now.peak_used_bytes, now.mapped_bytes);
    return written < 0 ? -1 : 0;
}

static void add_figure(text_buffer *text, const char *before, size_t figure) {
    picket_text_add(text, before);
    picket_text_add_number(text, figure, 10);
}

static void print_statistics(void (*print)(const char *text, size_t length)) {
    const picket_malloc_statistics now = picket_malloc_get_statistics();
    char storage[400];
    text_buffer text = {storage, sizeof storage, 0};
    add_figure(&text, "picket: live: ", now.live_bytes);
    add_figure(&text, " bytes in ", now.live_blocks);
    add_figure(&text, " blocks; of those, large: ", now.large_bytes);
    add_figure(&text, " bytes in ", now.large_blocks);
    add_figure(&text, " blocks\npicket: bytes used: ", now.used_bytes);
    add_figure(&text, ", at the peak: ", now.peak_used_bytes);
    add_figure(&text, ", idle: ", now.idle_bytes);
    add_figure(&text, ", mapped: ", now.mapped_bytes);
    add_figure(&text, "; threads: ", now.threads);
    picket_text_add(&text, "\n");
    print(storage, text.length);
}

EXPORTED void malloc_stats(void) {
    print_statistics(picket_port_print);
}

void picket_log_statistics(void) {
    print_statistics(picket_process_log);
}
