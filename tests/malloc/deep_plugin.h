#ifndef PICKET_TESTS_DEEP_PLUGIN_H
#define PICKET_TESTS_DEEP_PLUGIN_H

#include <stddef.h>

enum { PROGRAMS_ANSWER = 1, PLUGINS_ANSWER = 2 };

#pragma GCC visibility push(default)

int clashing_name(void);

/* Each function as the plugin has bound it: `resize` lazily, if it is opened so. */
typedef struct plugin_calls {
    void *(*allocate)(size_t size);
    void *(*resize)(void *block, size_t size);
    void (*release)(void *block);
    size_t (*size_of)(void *block);
    int (*clashing_name)(void);
} plugin_calls;

extern const plugin_calls deep_plugin;

#pragma GCC visibility pop

#endif
