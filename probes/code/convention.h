/* What a function's callers may count on. A compiler that sees all that a function runs lets them
 * keep values in any register that it leaves alone, whatever the ABI says. */
#ifndef CODE_CONVENTION_H
#define CODE_CONVENTION_H

#include "probes/code/image_code.h"
#include "tools/base/probe_calls.h"

#define RESULT_REGISTERS \
    (REG_BIT(SDBI_RAX) | REG_BIT(SDBI_RDX) | REG_BIT(SDBI_VECTOR0) | REG_BIT(SDBI_VECTOR0 + 1))

struct convention {
    bool is_abi;           /* callers count on no more than the ABI promises */
    bool has_wide_vectors; /* arguments and results may be wider than xmm */
    uint64_t results;      /* those of RESULT_REGISTERS that the function may write */
};

struct convention convention_find(struct image_code *code, const struct probe_place *place);

#endif
