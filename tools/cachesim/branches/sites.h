/* Finds the branches that Cachegrind would see in the program's code, and has them predicted. */
#ifndef BRANCHES_SITES_H
#define BRANCHES_SITES_H

#include <superdbi.h>

void branch_sites_instrument(sdbi_insn *insn, const sdbi_row *row);

#endif
