/* Chooses one mutant at run time, so that one build serves them all. */
#ifndef PICKET_MUTANTS_SWITCH_H
#define PICKET_MUTANTS_SWITCH_H

enum { MUTANT_LIMIT = 16384 };

extern int mutant_chosen; /* from PICKET_MUTANT; 0 is none */
extern _Bool mutant_reached[MUTANT_LIMIT];

#define MUTANT(number) (mutant_reached[number] = 1, mutant_chosen == (number))

#endif
