/* The detailed model, for the options that the default one lacks.
 *
 * Dirty bits, victims and back-invalidations depend on all that came before, so a slice settles no
 * event. It only logs the steps that its sieve passes, and the reduce takes them through a machine
 * for each configuration. Under -sp 0 they go there at once.
 */
#ifndef CACHESIM_DETAILED_H
#define CACHESIM_DETAILED_H

#include "sieve.h"

struct detailed {
    struct hierarchy *h;
    struct design designs[BELOW_MAX];
    struct machine *machines[BELOW_MAX];
    size_t count;
    struct sieve sieve;
};

/* Makes the machines and the sieve for the designs, and has `h` replay their steps. */
void detailed_start(struct detailed *detailed, struct hierarchy *h);

/* What the plug-ins of one design's L2 have to say, core by core. */
void detailed_report(const struct detailed *detailed, size_t number, sdbi_report *out);

#endif
