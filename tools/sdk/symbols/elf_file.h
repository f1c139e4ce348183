/* Opens a symbol file, or the separate debug file that belongs to it, for libelf. */
#ifndef SDK_ELF_FILE_H
#define SDK_ELF_FILE_H

#include "tools/sdk/symbols/symbols.h"

#include <gelf.h>

struct elf_file {
    Elf *elf; /* NULL if there is none */
    int fd;
};

/* Notes the file's id and status. */
struct elf_file elf_file_open_first(struct symbol_file *file);

/* There is none if another build has taken its place since then, unless the file is kept. */
struct elf_file elf_file_open(const struct symbol_file *file);

/* Looks where gdb does: by build id, then by debug link. SUPERDBI_DEBUG_PATH, a list with
 * colons, takes the place of /usr/lib/debug. */
struct elf_file elf_file_open_debug(const struct symbol_file *file, Elf *stripped);

/* Unpacks the sections that zstd has compressed, which elfutils before 0.189 would pass over. Their
 * memory is never freed. */
void elf_file_unpack(struct elf_file file);

/* Closes the descriptor, and keeps what libelf has read so far. */
void elf_file_keep(struct elf_file file);
void elf_file_close(struct elf_file file);

#endif
