/* The region heap's hosted interfaces as subjects. They have no statistics or options of their own
 * to judge, so they are held to what any allocator is. */
#ifndef PICKET_SCRIPT_INTERFACES_H
#define PICKET_SCRIPT_INTERFACES_H

#include "script/runner.h"

extern const picket_subject script_interfaces[SCRIPT_INTERFACE_COUNT];

#endif
