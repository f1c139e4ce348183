/* The run as JSON: the verdict that goes with the tool's report, and the file for -stats. */
#ifndef REPORT_STATS_H
#define REPORT_STATS_H

#include "master/ledger.h"
#include "master/options.h"

#include <jansson.h>

/* What the ledger does not hold. */
struct run_facts {
    const struct options *options;
    const char *executable;
    const char *checksum;
    const char *cpu;                            /* that the program ran on */
    const char *recording;                      /* its id; or NULL */
    char **kept_variables, **dropped_variables; /* by -repeatable; or NULL */
    bool serial, traps_cpuid;
    uint64_t lanes;
    int program_status; /* as from waitpid */
    uint64_t end_ns;
};

/* "result", "problems", "run" and "processes". The caller owns it. */
json_t *stats_verdict(const struct ledger *ledger, const struct run_facts *facts);

/* The verdict and all the rest. */
json_t *stats_describe(const struct ledger *ledger, const struct run_facts *facts);

#endif
