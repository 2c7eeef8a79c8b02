/* An interrupt allocates messages and the main loop frees them, on a heap of 4 KiB. */
#include <picket/heap.h>

#include "board.h"

enum { MESSAGES = 200, TICK_CYCLES = 5000, CHECK_BUDGET = 4 };

typedef struct message {
    struct message *next;
    uint32_t length;
    uint8_t data[];
} message;

static uint8_t region[4096];
static picket_heap *heap;
static message *volatile inbox;
static volatile uint32_t sent;
static volatile uint32_t faults;

/* The heap never takes its lock twice, so one saved state is enough. */
static uint32_t saved_interrupts;

static void lock(void *context) {
    (void)context;
    saved_interrupts = board_mask_interrupts();
}

static void unlock(void *context) {
    (void)context;
    board_restore_interrupts(saved_interrupts);
}

/* A product would log this and reset. As it returns, the call fails and the heap goes on. */
static void on_fault(const picket_fault *fault, void *context) {
    (void)context;
    char text[PICKET_FAULT_TEXT_MAX];
    picket_fault_format(fault, text, sizeof text);
    board_print(text);
    board_print("\n");
    faults++;
}

static void receive_message(void) {
    const uint32_t length = sent * 37 % 120;
    message *const fresh = sent < MESSAGES ? picket_heap_alloc(heap, sizeof *fresh + length) : NULL;
    if (fresh == NULL) {
        return; /* on a full heap, it waits for a later tick */
    }
    fresh->length = length;
    for (uint32_t i = 0; i < length; i++) {
        fresh->data[i] = (uint8_t)(length + i);
    }
    fresh->next = inbox;
    inbox = fresh;
    sent++;
}

static message *take_message(void) {
    const uint32_t interrupts = board_mask_interrupts();
    message *const taken = inbox;
    inbox = taken != NULL ? taken->next : NULL;
    board_restore_interrupts(interrupts);
    return taken;
}

static bool is_intact(const message *taken) {
    bool intact = true;
    for (uint32_t i = 0; i < taken->length; i++) {
        intact &= taken->data[i] == (uint8_t)(taken->length + i);
    }
    return intact;
}

static bool pass_messages(void) {
    static picket_heap_cursor cursor;
    bool good = true;
    board_start_ticks(receive_message, TICK_CYCLES);
    for (uint32_t handled = 0; handled < MESSAGES && good;) {
        message *const taken = take_message();
        if (taken != NULL) {
            good = is_intact(taken) && picket_heap_free(heap, taken) == PICKET_OK;
            handled++;
        } else {
            /* Idle time checks the heap, in steps short enough to keep interrupts prompt. */
            good = picket_heap_check_step(heap, &cursor, CHECK_BUDGET, NULL) == PICKET_OK;
        }
    }
    board_stop_ticks();
    return good;
}

static bool survive_an_overflow(void) {
    volatile char *const name = picket_heap_alloc(heap, 10);
    const char canary = name[10];
    name[10] = '\0';
    const bool caught = picket_heap_free(heap, (void *)name) == PICKET_OVERFLOW && faults == 1;
    /* The block stays live and damaged. Only a demonstration can put the byte back. */
    name[10] = canary;
    return caught && picket_heap_free(heap, (void *)name) == PICKET_OK;
}

int main(void) {
    /* Take the secret from the chip's random number generator, which this board lacks. */
    static const picket_heap_options options = {
        .secret = 0x5EC2E7, .on_fault = on_fault, .lock = lock, .unlock = unlock};
    heap = picket_heap_create(region, sizeof region, &options);
    if (heap == NULL || !pass_messages()) {
        return 1;
    }
    board_print("200 messages passed from the interrupt to the main loop\n");
    if (!survive_an_overflow() || picket_heap_check(heap, NULL) != PICKET_OK ||
        picket_heap_get_stats(heap).live_blocks != 0) {
        return 1;
    }
    board_print("the heap is sound, and empty\n");
    return 0;
}
