/* Follows the records of a slice's calls, jumps and returns through its local stack. */
#ifndef CALLS_PASSAGES_H
#define CALLS_PASSAGES_H

void passages_setup(void);

/* For a slice's start. */
void passages_begin(void);

/* These bring the local stack's time up to date, once all records have been followed. The second
 * is right even after a fault, and needs the counts to have arrived. */
void passages_read_meters(void);
void passages_read_counts(void);

#endif
