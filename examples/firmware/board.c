/* Start-up, SysTick and semihosting for a Cortex-M. */
#include "board.h"

enum { SEMIHOST_WRITE_STRING = 0x04, SEMIHOST_EXIT = 0x18 };
enum { EXIT_NORMALLY = 0x20026, EXIT_WITH_ERROR = 0x20023 };
enum { TICKS_ENABLED = 1, TICKS_INTERRUPT = 2, TICKS_ON_CORE_CLOCK = 4 };

typedef struct systick_registers {
    uint32_t control;
    uint32_t reload;
    uint32_t current;
} systick_registers;

#define SYSTICK ((volatile systick_registers *)0xE000E010)

/* From board.ld. */
extern uint8_t board_data[], board_data_end[], board_data_image[];
extern uint8_t board_bss[], board_bss_end[], board_stack_top[];

int main(void);

static void (*volatile tick_handler)(void);

static void semihost(uint32_t operation, uintptr_t argument) {
    register uint32_t r0 __asm__("r0") = operation;
    register uintptr_t r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
}

void board_print(const char *text) {
    semihost(SEMIHOST_WRITE_STRING, (uintptr_t)text);
}

void board_exit(bool success) {
    for (;;) {
        semihost(SEMIHOST_EXIT, success ? EXIT_NORMALLY : EXIT_WITH_ERROR);
    }
}

uint32_t board_mask_interrupts(void) {
    uint32_t state;
    __asm__ volatile("mrs %0, primask\n\tcpsid i" : "=r"(state) : : "memory");
    return state;
}

void board_restore_interrupts(uint32_t state) {
    __asm__ volatile("msr primask, %0" : : "r"(state) : "memory");
}

void board_start_ticks(void (*handler)(void), uint32_t cycles) {
    tick_handler = handler;
    SYSTICK->reload = cycles - 1;
    SYSTICK->current = 0;
    SYSTICK->control = TICKS_ENABLED | TICKS_INTERRUPT | TICKS_ON_CORE_CLOCK;
}

void board_stop_ticks(void) {
    SYSTICK->control = 0;
}

void board_reset(void) {
    /* Volatile, or the compiler would call memcpy and memset. */
    volatile uint8_t *const data = board_data;
    for (uintptr_t i = 0; i < (uintptr_t)board_data_end - (uintptr_t)board_data; i++) {
        data[i] = board_data_image[i];
    }
    volatile uint8_t *const zeroed = board_bss;
    for (uintptr_t i = 0; i < (uintptr_t)board_bss_end - (uintptr_t)board_bss; i++) {
        zeroed[i] = 0;
    }
    board_exit(main() == 0);
}

static void on_hard_fault(void) {
    board_print("hard fault\n");
    board_exit(false);
}

static void on_tick(void) {
    tick_handler();
}

__attribute__((section(".vectors"), used)) static const struct {
    uint8_t *stack;
    void (*reset)(void);
    void (*non_maskable)(void);
    void (*hard_fault)(void);
    void (*unused[11])(void);
    void (*tick)(void);
} vectors = {board_stack_top, board_reset, on_hard_fault, on_hard_fault, {0}, on_tick};
