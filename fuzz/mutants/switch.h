/* Chooses mutants at run time, so that one build serves them all. It calls nothing, since it
 * also goes into builds without libc, and it includes nothing, since it comes before all else. */
#ifndef PICKET_MUTANTS_SWITCH_H
#define PICKET_MUTANTS_SWITCH_H

enum { MUTANT_LIMIT = 16384 };

// NOLINTBEGIN(misc-definitions-in-headers)
__attribute__((weak, visibility("hidden"))) _Bool mutant_chosen[MUTANT_LIMIT];
__attribute__((weak, visibility("hidden"))) _Bool mutant_reached[MUTANT_LIMIT];
// NOLINTEND(misc-definitions-in-headers)

#define MUTANT(number) (mutant_reached[number] = 1, mutant_chosen[number])

/* PICKET_MUTANT lists numbers between commas; no mutant has 0. glibc gives each constructor the
 * arguments of main. */
__attribute__((constructor)) static void choose_mutant(int argc, char **argv, char **variables) {
    (void)argc;
    (void)argv;
    for (; *variables != 0; variables++) {
        const char *at = *variables;
        const char *name = "PICKET_MUTANT=";
        for (; *name != '\0' && *at == *name; name++) {
            at++;
        }
        while (*name == '\0' && *at != '\0') {
            int number = 0;
            for (; *at != '\0' && *at != ','; at++) {
                number = 10 * number + *at - '0';
            }
            mutant_chosen[number] = 1;
            at += *at == ',';
        }
    }
}

#endif
