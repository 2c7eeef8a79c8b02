/* Runs test code in a process of its own, and looks at that process. */
#ifndef PICKET_TESTS_PROCESS_H
#define PICKET_TESTS_PROCESS_H

#include <stdbool.h>
#include <stddef.h>

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

enum { EXIT_SKIPPED = 77, ADVICE_GUARD_INSTALL = 102 };

typedef struct outcome {
    int status; /* as waitpid gives it */
    char errors[8192];
} outcome;

/* The child dies of its signals, of a failed cmocka assertion, and of a hang. */
outcome run_child(void (*body)(const void *), const void *argument);

/* A cmocka test whose body, a void (*)(void), must pass in a child and print nothing. */
#define ISOLATED(body)                                                                             \
    {                                                                                              \
#body, run_isolated, NULL, NULL, &(isolated_test) {                                        \
            body                                                                                   \
        }                                                                                          \
    }
typedef struct isolated_test {
    void (*body)(void);
} isolated_test;
void run_isolated(void **state);

/* Ends an isolated test that this machine or user cannot run. */
void skip_unless(bool possible);

void on_new_thread(void *(*body)(void *), void *argument);

size_t page_size(void);
size_t resident_bytes(void);
size_t mapped_bytes(void);
size_t mapping_count(void);

/* Whether reading the byte would raise SIGSEGV. */
bool is_protected(const void *address);

/* Hides a value's origin, so that the compiler neither warns about its use nor removes it. */
void *opaque(void *pointer);
size_t opaque_size(size_t size);

/* malloc that must succeed, with every byte written. */
void *filled_block(size_t size);
void assert_all_bytes(const void *block, size_t size, unsigned char value);

#endif
