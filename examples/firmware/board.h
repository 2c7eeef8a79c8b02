/* All that the firmware needs of its board. Text goes to the debugger or emulator. */
#ifndef BOARD_H
#define BOARD_H

#include <stdbool.h>
#include <stdint.h>

void board_print(const char *text);
_Noreturn void board_exit(bool success);

/* Returns the earlier state, for board_restore_interrupts. */
uint32_t board_mask_interrupts(void);
void board_restore_interrupts(uint32_t state);

/* Calls `handler` from the SysTick interrupt, every so many cycles. */
void board_start_ticks(void (*handler)(void), uint32_t cycles);
void board_stop_ticks(void);

#endif
