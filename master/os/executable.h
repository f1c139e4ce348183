/* Finding a program, and telling whether it can be followed. */
#ifndef OS_EXECUTABLE_H
#define OS_EXECUTABLE_H

#include <gelf.h>
#include <stdbool.h>

enum executable_kind {
    EXECUTABLE_X86_64, /* or unreadable to us, so that the kernel must judge */
    EXECUTABLE_ABSENT, /* execve will surely fail */
    EXECUTABLE_32_BIT,
    EXECUTABLE_FOREIGN,
    EXECUTABLE_PRIVILEGED, /* it gains an owner, a group or capabilities, unless traced */
};

/* Looks `name` up as a shell would. Exits if there is no such program or it cannot be run. */
char *executable_find(const char *name);

/* For a script, this is the kind of its interpreter. */
enum executable_kind executable_inspect(const char *path);

/* Whether the shared object defines the symbol; and whether it needs it from another. */
bool executable_exports(const char *path, const char *symbol);
bool executable_imports(const char *path, const char *symbol);

/* Whether these bytes are in its code or its data. */
bool executable_holds(const char *path, const char *bytes, size_t size);

/* Looks a dynamic symbol up. */
bool executable_find_symbol(Elf *elf, const char *name, bool is_defined, GElf_Sym *found);

/* Such as "a 32-bit program". */
const char *executable_kind_name(enum executable_kind kind);

/* Exits with the cause of execve's failure. */
_Noreturn void executable_fail(const char *path, int cause);

/* XXH3-128 of the file, in hex, or "" if it cannot be read. The caller frees it. */
char *executable_checksum(int fd);
char *executable_checksum_at(const char *path);

#endif
