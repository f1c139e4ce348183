/* An image's code as its file has it, with no probes, and where that code jumps. */
#ifndef CODE_IMAGE_CODE_H
#define CODE_IMAGE_CODE_H

#include "slice/plan/program/images.h"
#include "slice/x86/instruction.h"

struct image_code {
    struct sdbi_image *image;
    UT_array *sections; /* the executable ones; NULL until they are wanted */
};

bool code_decode(struct image_code *code, guest_addr address, struct instruction *instruction);

/* The function that holds the address, or NULL. */
const struct symbol *code_find_function(const struct image_code *code, guest_addr address);

/* Whether a direct branch or call that lies outside `sources` goes into `targets`. */
bool code_is_entered(struct image_code *code, struct range targets, struct range sources);

/* Whether the image may call the function at that address directly. It errs towards true. */
bool code_may_call_directly(struct image_code *code, guest_addr address);

/* As the dynamic linker has mapped the code at that address. */
int code_find_protection(const struct image_code *code, guest_addr address);

void code_release(struct image_code *code);

#endif
