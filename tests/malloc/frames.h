/* Reads the stacks in a report, through addr2line. */
#ifndef PICKET_TESTS_FRAMES_H
#define PICKET_TESTS_FRAMES_H

/* Under the first line of `report` that holds `heading`, the innermost frames are in these
 * functions, which are separated by spaces. Returns the first one's line. */
unsigned long assert_stack(const char *report, const char *heading, const char *functions);

#endif
