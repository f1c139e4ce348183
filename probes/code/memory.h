/* Reading memory that may not be there, with no signal handler: those are the program's. */
#ifndef CODE_MEMORY_H
#define CODE_MEMORY_H

#include "slice/contract/machine.h"

bool memory_is_readable(guest_addr page);

#endif
