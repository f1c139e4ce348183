/* A signal does not say whether it was sent to a process or to its whole group, and superdbi must
 * pass on only the first kind. The witness is an idle process in superdbi's group: what it has got
 * too was sent to the group. */
#ifndef OS_WITNESS_H
#define OS_WITNESS_H

#include <stdbool.h>

/* Call with the signals blocked. Exits if it cannot. */
void witness_start(void);

/* Ask once for each signal that superdbi takes in, since the witness then forgets it. */
bool witness_has_got(int number);

#endif
