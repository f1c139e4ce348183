/* The names and source lines of an ELF file. Addresses are the file's own.
 *
 * Each part is read when it is first wanted. A lane keeps no descriptor of its own from slice to
 * slice, so the file is opened anew for each part.
 */
#ifndef SDK_SYMBOLS_H
#define SDK_SYMBOLS_H

#include <superdbi.h>
#include <sys/stat.h>
#include <utarray.h>

struct symbol {
    const char *name;
    uint64_t address, size;
    bool is_function;
    bool is_label;    /* it was given no size */
    bool is_resolver; /* an IFUNC, which only chooses the function that goes by its name */
    uint8_t binding;
    bool is_old_version; /* as memcpy@GLIBC_2.2.5 is */
    bool is_dynamic;
    bool is_local_label; /* it has no type either, and so is just a place in some code */
    bool is_cold;        /* the rarely used part of a function, which the compiler has moved out */
    bool is_stub;        /* of a PLT */
};

/* A word that the dynamic linker fills with a function's address, and that nothing else writes. */
struct link {
    uint64_t address;
    const char *name; /* NULL if it is filled with what the resolver returns */
    uint64_t resolver;
};

struct symbol_file {
    uint64_t start, end; /* of what is loaded */
    sdbi_header header;
    const char *path;
    int (*open)(const void *owner); /* returns a new descriptor, or -1 */
    const void *owner;
    uint64_t id;        /* as sdbi_image_id */
    struct stat status; /* when it was last found to have that id */
    bool has_settled;   /* it was old enough then for any later change to show in its times */
    uint8_t *bytes;     /* all of it, if it is kept; or NULL */
    bool omits_weak;    /* symbols; set before they are read */
    UT_array segments;
    UT_array *symbols, *functions, *variables, *sections, *links; /* NULL until they are read */
    UT_array *frames, *stubs;                                     /* likewise */
    struct line_index *lines;
};

/* Returns NULL if it is no ELF file. The path serves to find its debug file, and must last. */
struct symbol_file *symbol_file_open(const char *path, int (*open)(const void *owner),
                                     const void *owner);

/* Frees one of which no part has been read. */
void symbol_file_discard(struct symbol_file *file);

/* Whether `open` still leads to the same contents, and not to another build. */
bool symbol_file_is_current(struct symbol_file *file);

/* Copies it into memory, so that its parts can be read even once it is replaced or deleted. */
void symbol_file_keep(struct symbol_file *file);

/* Finds the address of the executable page at `offset` in the file. */
bool symbol_file_place(const struct symbol_file *file, uint64_t offset, uint64_t *address);

/* Of struct symbol, in address order, with one name for each address. */
const UT_array *symbol_file_functions(struct symbol_file *file);

/* The one that holds `address` in such a list, or NULL. */
struct symbol *symbols_find(const UT_array *symbols, uint64_t address);

/* An index among the functions, or SIZE_MAX. */
size_t symbol_file_find_function(struct symbol_file *file, uint64_t address);

/* As sdbi_image_variable; or NULL. */
const struct symbol *symbol_file_find_variable(struct symbol_file *file, uint64_t address);

const struct symbol *symbol_file_find_name(struct symbol_file *file, const char *name);

/* Whether `part` is the .cold part of the function at `address`. */
bool symbol_file_is_cold_part(struct symbol_file *file, const struct symbol *part,
                              uint64_t address);

/* namesakes.c. Adds to `found` a pointer to each function of that name and to each of their clones.
 * The name is taken for a demangled one if no function is spelt just so. Returns the one that best
 * stands for them all, or NULL. */
const struct symbol *symbol_file_find_namesakes(struct symbol_file *file, const char *name,
                                                UT_array *found);

/* Whether it may hand its call on to a namesake, as an old version or a deleting destructor does.
 */
bool symbol_is_wrapper(const struct symbol *symbol);

/* links.c. They are in address order. */
const UT_array *symbol_file_links(struct symbol_file *file);
const struct link *symbol_file_find_link(struct symbol_file *file, uint64_t address);
bool section_is_plt(const sdbi_section *section);
bool symbol_file_is_plt(struct symbol_file *file, uint64_t address);

/* The code to which a link leads until it is bound. Returns its size, which may be 0. */
uint64_t symbol_file_find_lazy_plt(struct symbol_file *file, uint64_t *address);

/* sections.c: these take an index from 0 for the first after the null section. */
const sdbi_section *symbol_file_section(struct symbol_file *file, size_t index); /* or NULL */
const uint8_t *symbol_file_section_bytes(struct symbol_file *file, size_t index);

/* lines.c */
sdbi_source symbol_file_find_line(struct symbol_file *file, uint64_t address);
sdbi_source symbol_file_find_inlined_call(struct symbol_file *file, uint64_t address, size_t depth);

/* As sdbi_image_each_line, with `bias` added to each address. */
void symbol_file_each_line(struct symbol_file *file, uint64_t bias,
                           void (*take)(void *context, uint64_t address, sdbi_source source),
                           void *context);

/* frames.c. Of struct symbol, in address order, with no names at first. */
UT_array *symbol_file_frames(struct symbol_file *file);

/* unnamed.c. The stub or the stripped function that holds `address`; or NULL if there is none, or a
 * symbol names that code. */
const struct symbol *symbol_file_find_unnamed(struct symbol_file *file, uint64_t address);

/* demangle.c. The result is never freed. */
const char *symbol_demangle(const char *name);
bool symbol_is_mangled(const char *name);

/* What the compiler has added, such as ".isra.0"; or the name's end. */
const char *symbol_find_suffix(const char *name);

/* Whether a user may mean the symbol by `name`: as the linker spells it, or demangled, with or
 * without the parameters of C++ or the generic arguments of Rust. */
bool symbol_goes_by(const struct symbol *symbol, const char *name);

#endif
