/* The one file that a command writes. It appears whole or not at all. */
#ifndef PICKET_CLI_OUTPUT_H
#define PICKET_CLI_OUTPUT_H

#include <stdio.h>

/* Starts the output for `path`; NULL or "-" is standard output. Exits if it cannot be written.
 * Until the commit, an exit or a fatal signal leaves an earlier file as it was. */
FILE *output_open(const char *path);

/* Drops what has been written so far. */
void output_restart(FILE *out);

/* Closes the stream and puts the file in place. Exits if any write failed. */
void output_commit(FILE *out);

#endif
