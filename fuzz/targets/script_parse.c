/* Any file given to the readers. They stay in bounds and end. An error has a line and a printable
 * cause. Whatever they accept, as a file or as a bare fuzz input, is read back the same from its
 * text form and from its byte form. */
#include <stdlib.h>
#include <string.h>

#include "script/codec.h"
#include "script/hosted.h"
#include "targets/harness.h"

static void require(bool condition, const char *property) {
    if (!condition) {
        fprintf(stderr, "picket: script_parse: rule broken: %s\n", property);
        abort();
    }
}

static void require_same(const script *list, const void *data, size_t size) {
    script_reader reader;
    require(script_reader_open(&reader, data, size, &script_hosted_memory), "a header reads back");
    require(reader.header.target == list->header.target &&
                memcmp(reader.header.settings, list->header.settings,
                       sizeof reader.header.settings) == 0,
            "a header round-trips");
    script_op op;
    for (size_t i = 0; i < list->count; i++) {
        require(script_reader_next(&reader, &op) && memcmp(&op, &list->ops[i], sizeof op) == 0,
                "an operation round-trips");
    }
    require(!script_reader_next(&reader, &op) && !script_reader_failed(&reader),
            "nothing is added");
    script_reader_close(&reader);
}

static void require_round_trips(const script *list) {
    uint8_t *const bytes = malloc(SCRIPT_HEADER_MAX + list->count * SCRIPT_OP_MAX);
    char *const text = (char *)bytes;
    require(bytes != NULL, "there is memory");
    size_t size = script_header_to_bytes(&list->header, bytes);
    for (size_t i = 0; i < list->count; i++) {
        size += script_op_to_bytes(&list->ops[i], bytes + size);
    }
    require_same(list, bytes, size);
    size = script_header_to_text(&list->header, text);
    for (size_t i = 0; i < list->count; i++) {
        size += script_op_to_text(&list->ops[i], text + size);
    }
    require_same(list, text, size);
    free(bytes);
    harness_count(list->count);
}

static void read_all(script_reader *reader, bool opened) {
    script list = {0};
    if (opened && script_reader_load(reader, &list, &script_hosted_memory)) {
        require_round_trips(&list);
    } else {
        require(script_reader_failed(reader) && reader->error.line > 0, "an error has a place");
        for (const char *at = reader->error.cause; *at != '\0'; at++) {
            require(*at >= ' ' && *at <= '~', "a cause is printable");
        }
    }
    script_release(&list, &script_hosted_memory);
    script_reader_close(reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    script_reader reader;
    read_all(&reader, script_reader_open(&reader, data, size, &script_hosted_memory));
    read_all(&reader, script_reader_open_input(&reader, data, size, SCRIPT_TARGET_HEAP));
    return 0;
}
