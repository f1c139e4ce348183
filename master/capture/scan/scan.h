/* Finds the instructions that bring inputs, and that the kernel may be unable to trap: cpuid,
 * rdrand, rdseed, rdpid, lsl, and calls that may lead to the vsyscall page. Also `pause`, and
 * those with quirks. */
#ifndef SCAN_SCAN_H
#define SCAN_SCAN_H

#include "slice/contract/address_space.h"
#include "slice/x86/instruction.h"

#include <glib.h>

enum {
    PAUSE_PREFIX = 0xf3, /* of a nop */
};

/* Beside what always is. It must stay the same for a whole run. */
struct sought {
    bool cpuid, quirks;
};

/* A position is an offset in the mapped file, or in a mapping that has none. */
struct site {
    uint64_t position;
    uint8_t length, bytes[INSTRUCTION_MAX_BYTES];
    bool is_pause, has_quirk;
    bool is_certain; /* it was decoded from its function's start; any other may be data */
};

struct findings {
    GArray *sites;   /* struct site; the scans of memory leave it to the caller to free */
    bool has_doubts; /* some bytes may or may not be a cpuid */
};

/* The findings are kept for as long as the file stays as it is, and last until the next call. NULL
 * if it is no ELF file that can be read, or if `inode` is neither 0 nor the file's. */
const struct findings *scan_file(const char *path, uint64_t inode, struct sought sought);

/* For code that may differ from its file, or has none; `path` is then NULL. It finds the sites that
 * overlap `range`, which lies in `mapping`. */
struct findings scan_memory(int memory_fd, const struct region *mapping, struct range range,
                            const char *path, struct sought sought);

/* Whether scan_memory could find anything there. It is quick, and needs no mapping. */
bool scan_has_matches(int memory_fd, struct range range, struct sought sought);

/* The rest is for the files of this folder. */

struct code_source {
    int fd;
    uint64_t bias; /* added to a position, it gives the offset in `fd` */
};

/* Bytes that look like an opcode that is sought, or like the address of a vsyscall. */
struct match {
    uint64_t position;
    bool is_for_quirk;
    struct range section, function; /* around it; the second is empty if it is not known */
};

/* search.c: appends the matches in `range`, which lies in `section`. */
void search_code(struct code_source source, struct range section, struct range range,
                 struct sought sought, GArray *matches);

/* confirm.c: tells the instructions among the matches, which are in order, from the rest. */
struct findings confirm_matches(struct code_source source, const GArray *matches);

/* elf_layout.c */
struct elf_layout {
    struct ranges code;      /* in order; the caller frees it */
    struct range frames;     /* .eh_frame, and perhaps more after its end */
    uint64_t frames_address; /* where that is linked */
    uint64_t code_bias;      /* an address of code, less its position */
};

/* Returns false if it is no ELF file with code. */
bool elf_layout_read(int fd, struct elf_layout *layout);

/* Sets the `function` of each match that .eh_frame covers. The matches are in order. */
void elf_layout_find_functions(int fd, const struct elf_layout *layout, GArray *matches);

#endif
