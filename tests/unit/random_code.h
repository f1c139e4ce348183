/* Random instructions that this processor runs. SEED in the environment picks others. */
#ifndef TESTS_RANDOM_CODE_H
#define TESTS_RANDOM_CODE_H

#include "tests/unit/rig.h"

enum {
    LONGEST_SEQUENCE = 40,
    SEQUENCE_MAX_BYTES = LONGEST_SEQUENCE * 64,
};

extern unsigned short random_seed[3];

/* For cmocka's groups, in place of rig_set_up. */
int random_code_set_up(void **state);

/* Each returns the size. A sequence has transfers, which all lead forwards. */
size_t random_code_make_one(uint8_t *code);
size_t random_code_make_sequence(uint8_t *code);

#endif
