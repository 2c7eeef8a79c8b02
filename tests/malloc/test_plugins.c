/* Lookups that pass a replacement by still reach the program's heap. */
#include "deep_plugin.h"
#include "process.h"
#include "scenario.h"
#include "support/testing.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int clashing_name(void) {
    return PROGRAMS_ANSWER;
}

static void trade_with_plugin(int flags) {
    void *const handle = dlopen(DEEP_PLUGIN, flags | RTLD_DEEPBIND);
    assert_non_null(handle);
    const plugin_calls *const plugin = dlsym(handle, "deep_plugin");
    assert_int_equal(plugin->clashing_name(), PLUGINS_ANSWER);

    void *const theirs = plugin->allocate(5);
    assert_int_equal(malloc_usable_size(theirs), 5);
    free(theirs);
    void *const ours = plugin->resize(filled_block(3), 1001);
    assert_int_equal(plugin->size_of(ours), 1001);
    assert_all_bytes(ours, 3, 'x');
    plugin->release(ours);
}

static void a_deeply_bound_plugin_keeps_its_own_names_but_shares_the_heap(void) {
    trade_with_plugin(RTLD_NOW);
}

static void so_does_one_that_is_bound_lazily(void) {
    trade_with_plugin(RTLD_LAZY);
}

static void print_differing_calls(void) {
    static const char *const names[] = {"malloc",
                                        "calloc",
                                        "realloc",
                                        "reallocarray",
                                        "free",
                                        "aligned_alloc",
                                        "posix_memalign",
                                        "memalign",
                                        "valloc",
                                        "pvalloc",
                                        "malloc_usable_size",
                                        "malloc_trim",
                                        "malloc_stats",
                                        "malloc_info",
                                        "mallopt"};
    void *const libc = dlopen(LIBC_SO, RTLD_NOW);
    int count = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        count += dlsym(libc, names[i]) != dlsym(RTLD_DEFAULT, names[i]);
    }
    (void)fprintf(stderr, "%d differ", count);
}

static void libcs_handle_gives_pickets_calls_unless_that_is_switched_off(void **state) {
    (void)state;
    assert_prints("", print_differing_calls, "0 differ");
    assert_prints("redirect_libc=0", print_differing_calls, "15 differ");
}

static void libcs_symbols_are_read_only_again(void) {
    Dl_info place;
    assert_true(dladdr(dlsym(RTLD_NEXT, "qsort"), &place));
    FILE *const maps = fopen("/proc/self/maps", "r");
    size_t seen = 0;
    for (char line[1024]; fgets(line, sizeof line, maps) != NULL;) {
        char *rest = NULL;
        const uintptr_t start = strtoul(line, &rest, 16);
        if (start >= (uintptr_t)place.dli_fbase && start <= (uintptr_t)place.dli_sname) {
            assert_int_equal(strchr(rest, ' ')[2], '-');
            seen++;
        }
    }
    assert_true(seen > 0);
    assert_int_equal(fclose(maps), 0);
}

int main(int argc, char **argv) {
    play_if_asked(argc, argv);
    const struct CMUnitTest tests[] = {
        ISOLATED(a_deeply_bound_plugin_keeps_its_own_names_but_shares_the_heap),
        ISOLATED(so_does_one_that_is_bound_lazily),
        cmocka_unit_test(libcs_handle_gives_pickets_calls_unless_that_is_switched_off),
        ISOLATED(libcs_symbols_are_read_only_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
