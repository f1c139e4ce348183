/* The windows that the user has chosen: from the command line to the contract, and at the run's end
 * whether the program reached them. */
#ifndef WINDOWS_CHOICE_H
#define WINDOWS_CHOICE_H

#include "master/ledger.h"
#include "master/options.h"

/* Exits on a mistake. `profiled`, unless NULL, gets the variables of the run that the regions come
 * from, or NULL if none are known. */
struct windows *choice_make_windows(const struct options *options, char ***profiled);

/* Call once the tool's needs are in `windows`. Exits on a mistake. */
void choice_check_tool(const struct options *options, const struct windows *windows, bool is_serial,
                       struct ledger *ledger);

/* Adds problems and notes about windows that were not reached. */
void choice_review_run(const struct windows *windows, struct ledger *ledger);

#endif
