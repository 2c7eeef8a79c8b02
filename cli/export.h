/* Writes a script as text, bytes or a C test. */
#ifndef PICKET_CLI_EXPORT_H
#define PICKET_CLI_EXPORT_H

#include "trial.h"

// clang-format off
#define EXPORT_OPTIONS                                                                             \
    {"output", required_argument, NULL, 'o'},                                                      \
    {"to", required_argument, NULL, 'F'}
// clang-format on

#define EXPORT_OPTIONS_HELP                                                                        \
    "  -o, --output FILE  write there, not to standard output\n"                                   \
    "  --to FORM          text, bytes or c. By default a FILE that ends in .c is C, one that\n"    \
    "                     ends in .bin is bytes, and all else is text\n"

typedef enum export_form { EXPORT_BY_NAME, EXPORT_TEXT, EXPORT_BYTES, EXPORT_C } export_form;

typedef struct export_choices {
    const char *path;
    export_form form;
} export_choices;

/* Returns whether the option, as next_option gave it, is one of EXPORT_OPTIONS. */
bool export_take_option(export_choices *choices, int option, const char *value);

/* Settles the form, and opens the output. Call it before long work, so that a bad path costs
 * none. */
FILE *export_open(export_choices *choices);

/* These write text or bytes, a piece at a time. */
void export_header(FILE *out, export_form form, const script_header *header);
void export_op(FILE *out, export_form form, const script_op *op);

/* Writes a whole script in any form, and commits the output. C takes a trial, by that plan. */
void export_script(FILE *out, export_form form, const script *list, const trial_plan *plan);

#endif
