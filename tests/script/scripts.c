#include "scripts.h"

#include <string.h>

script load(const char *text) {
    script_reader reader;
    script list = {0};
    if (!script_reader_open(&reader, text, strlen(text), &script_hosted_memory) ||
        !script_reader_load(&reader, &list, &script_hosted_memory)) {
        fail_msg("line %zu: %s", reader.error.line, reader.error.cause);
    }
    script_reader_close(&reader);
    return list;
}

void unload(script *list) {
    script_release(list, &script_hosted_memory);
}

script_verdict judge(const char *text, const picket_subject *subject) {
    script list = load(text);
    script_run_options options = script_hosted_options(list.header.target, subject);
    options.walk_stride = 1;
    script_run *const run = script_replay(&list, &options);
    assert_non_null(run);
    script_run_finish(run);
    const script_verdict verdict = *script_run_verdict(run);
    script_run_end(run);
    unload(&list);
    return verdict;
}
