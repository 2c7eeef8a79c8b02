/* A plugin that trades blocks with its program, and has a name in common with it. */
#include "deep_plugin.h"

#include <malloc.h>
#include <stdlib.h>

int clashing_name(void) {
    return PLUGINS_ANSWER;
}

static void *resize(void *block, size_t size) {
    return realloc(block, size);
}

static int call_clashing_name(void) {
    return clashing_name();
}

const plugin_calls deep_plugin = {malloc, resize, free, malloc_usable_size, call_clashing_name};
