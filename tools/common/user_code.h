/* Finds the line that a user would recognise: the program's own, and not one in a header of the
 * compiler's, such as those of std::vector and std::atomic. */
#ifndef COMMON_USER_CODE_H
#define COMMON_USER_CODE_H

#include <superdbi.h>

/* The list of shell patterns ends with NULL. */
bool matches_any(const char *name, const char *const *patterns);

enum image_role {
    IMAGE_OF_PROGRAM = 1, /* which has all code that lies in no image too */
    IMAGE_OF_LIBRARY,     /* the language's, an allocator, or MPI */
    IMAGE_OF_RUN_TIME,    /* OpenMP's, or the dynamic linker */
};

/* For a lane, once `setup` is over. */
enum image_role image_role(const sdbi_image *image);

bool is_system_source(sdbi_source source);

/* As sdbi_source_at, but for code that was inlined from such a header, the line that calls it. */
sdbi_source user_source_at(uint64_t address);

/* Whether the function there keeps rbp at its frame, as unoptimised code does. Its caller's rbp is
 * then the word at rbp, and its return address the next. */
bool has_frame_pointer(uint64_t address);

#endif
