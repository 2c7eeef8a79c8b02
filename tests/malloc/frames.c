#include "frames.h"

#include "support/testing.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct place {
    char function[200];
    unsigned long line;
} place;

static place symbolize(const char *frame, unsigned long number) {
    char opening[32];
    const int length = snprintf(opening, sizeof opening, "    #%lu 0x", number);
    assert_memory_equal(frame, opening, (size_t)length);
    const char *const module = strstr(frame, " (") + 2;
    const char *const offset = strstr(module, "+0x");
    assert_non_null(offset);

    char text[PATH_MAX];
    (void)snprintf(text, sizeof text, "%.*s", (int)(offset - module), module);
    setenv("MODULE", text, 1);
    (void)snprintf(text, sizeof text, "'%s' -f -e \"$MODULE\" %#lx", ADDR2LINE,
                   strtoul(offset + 1, NULL, 16));
    FILE *const answer = popen(text, "r");
    assert_non_null(answer);
    place found;
    assert_non_null(fgets(found.function, sizeof found.function, answer));
    assert_non_null(fgets(text, sizeof text, answer));
    assert_int_equal(pclose(answer), 0);
    found.function[strcspn(found.function, ".\n")] = '\0'; /* gcc names a copy f.part.0 */
    found.line = strtoul(strrchr(text, ':') + 1, NULL, 10);
    return found;
}

unsigned long assert_stack(const char *report, const char *heading, const char *functions) {
    const char *frame = strstr(report, heading);
    if (!frame) {
        fail_msg("no '%s' in: %s", heading, report);
        return 0;
    }
    unsigned long first_line = 0;
    for (unsigned long number = 0; *functions; number++) {
        frame = strchr(frame, '\n') + 1;
        const place found = symbolize(frame, number);
        const size_t length = strcspn(functions, " ");
        if (strlen(found.function) != length || memcmp(found.function, functions, length) != 0) {
            fail_msg("under '%s', frame %lu is in %s, not %.*s: %s", heading, number,
                     found.function, (int)length, functions, report);
        }
        first_line = number == 0 ? found.line : first_line;
        functions += length + (functions[length] == ' ');
    }
    return first_line;
}
