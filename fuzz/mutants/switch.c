#include "switch.h"

#include <stdlib.h>

int mutant_chosen;
_Bool mutant_reached[MUTANT_LIMIT];

__attribute__((constructor)) static void choose_mutant(void) {
    const char *const number = getenv("PICKET_MUTANT");
    mutant_chosen = number != NULL ? (int)strtol(number, NULL, 10) : 0;
}
