/* Turns the frames of a report into functions and lines. */
#ifndef PICKET_CLI_SYMBOLIZE_H
#define PICKET_CLI_SYMBOLIZE_H

#include <stdio.h>

/* Copies `report` to `out`. Each line of the form `#N 0xADDRESS (MODULE+0xOFFSET)` gains what
 * llvm-symbolizer or addr2line knows of it. Overwrites `report`. */
void symbolize_report(char *report, FILE *out);

#endif
