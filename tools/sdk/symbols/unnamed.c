/* Names for the code that has no symbol: the stubs of a PLT, and stripped functions. */
#include "tools/sdk/symbols/symbols.h"
#include "tools/sdk/tool.h"

#include <inttypes.h>
#include <stdarg.h>
#include <sys/param.h>

enum {
    STUB_ALIGNMENT = 8,
    STUB_MAX_BYTES = 16,
};

static const UT_icd symbol_icd = {.sz = sizeof(struct symbol)};

__attribute__((format(printf, 1, 2))) static const char *make_name(const char *format, ...)
{
    char *name;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&name, format, arguments);
    va_end(arguments);
    if (length < 0)
        sdbi_refuse("there is no memory for a name");
    return name;
}

/* A stub is `jmp [rip + link]`, which `endbr64`, mold's `mov r11d, index` and `bnd` may precede. */
static const struct link *find_link_of_stub(struct symbol_file *file, const sdbi_section *section,
                                            const uint8_t *bytes, uint64_t offset)
{
    static const struct {
        const char *start;
        size_t size;
    } parts[] = {{"\xf3\x0f\x1e\xfa", 4}, {"\x41\xbb", 6}, {"\xf2", 1}, {"\xff\x25", 6}};
    bool is_there = false;
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        is_there = offset + parts[i].size <= section->size &&
                   memcmp(bytes + offset, parts[i].start, strlen(parts[i].start)) == 0;
        offset += is_there ? parts[i].size : 0;
    }
    if (!is_there)
        return NULL;
    int32_t distance;
    memcpy(&distance, bytes + offset - sizeof distance, sizeof distance);
    return symbol_file_find_link(file, section->address + offset + (uint64_t)(int64_t)distance);
}

static const char *name_stub(struct symbol_file *file, const struct link *link)
{
    const char *name = link->name;
    const struct symbol *resolver =
        name == NULL ? symbols_find(symbol_file_functions(file), link->resolver) : NULL;
    if (resolver != NULL && resolver->address == link->resolver)
        name = resolver->name;
    return name != NULL ? make_name("%s@plt", symbol_demangle(name))
                        : make_name("%s+%#" PRIx64 "@plt", basename(file->path), link->resolver);
}

/* What is no stub serves lazy binding, and goes by the section's name. */
static void list_stubs(struct symbol_file *file, const sdbi_section *section, const uint8_t *bytes)
{
    for (uint64_t offset = 0; offset < section->size; offset += STUB_ALIGNMENT) {
        const struct link *link = find_link_of_stub(file, section, bytes, offset);
        struct symbol *last = offset > 0 ? utarray_back(file->stubs) : NULL;
        struct symbol piece = {.name = link != NULL ? name_stub(file, link) : section->name,
                               .address = section->address + offset,
                               .size = MIN(STUB_ALIGNMENT, section->size - offset),
                               .is_function = true,
                               .is_stub = true};
        if (link == NULL && last != NULL &&
            (last->name == section->name || last->size < STUB_MAX_BYTES))
            last->size += piece.size;
        else
            utarray_push_back(file->stubs, &piece);
    }
}

static int compare_addresses(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static const UT_array *find_stubs(struct symbol_file *file)
{
    if (file->stubs != NULL)
        return file->stubs;
    utarray_new(file->stubs, &symbol_icd);
    const sdbi_section *section;
    for (size_t i = 0; (section = symbol_file_section(file, i)) != NULL; i++) {
        const uint8_t *bytes = section_is_plt(section) ? symbol_file_section_bytes(file, i) : NULL;
        if (bytes != NULL)
            list_stubs(file, section, bytes);
    }
    if (utarray_len(file->stubs) > 0)
        utarray_sort(file->stubs, compare_addresses);
    return file->stubs;
}

const struct symbol *symbol_file_find_unnamed(struct symbol_file *file, uint64_t address)
{
    const struct symbol *named = symbols_find(symbol_file_functions(file), address);
    if (named != NULL && !named->is_label)
        return NULL;
    struct symbol *found = symbols_find(find_stubs(file), address);
    found = found != NULL ? found : symbols_find(symbol_file_frames(file), address);
    /* A label reaches to the next symbol, and so over the stripped functions between them. */
    if (found == NULL || (named != NULL && !found->is_stub && found->address <= named->address))
        return NULL;
    if (found->name == NULL)
        found->name = make_name("%s+%#" PRIx64, basename(file->path), found->address);
    return found;
}
