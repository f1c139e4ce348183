/* Source lines, through libdw. Its own search needs .debug_aranges, which clang leaves out, so
 * the units' ranges are listed here. */
#include "tools/sdk/symbols/elf_file.h"
#include "tools/sdk/tool.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <uthash.h>

enum {
    NESTING_MAX = 256, /* of the entries in a unit that are looked at */
};

struct unit_range {
    uint64_t start, end;
    Dwarf_Die unit;
    UT_array *inlined; /* of struct inlined_range, callers first; NULL until it is wanted */
};

/* Some of the code of a call that was inlined. */
struct inlined_range {
    uint64_t start, end;
    Dwarf_Die call;
};

/* A relative file name, joined to its unit's directory. */
struct full_name {
    const char *given;
    char *full;
    UT_hash_handle hh;
};

struct line_index {
    UT_array ranges; /* in address order */
    struct full_name *names;
};

static const UT_icd unit_range_icd = {.sz = sizeof(struct unit_range)};
static const UT_icd inlined_range_icd = {.sz = sizeof(struct inlined_range)};

static int compare_ranges(const void *left, const void *right)
{
    const struct unit_range *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->unit.addr > b->unit.addr) - (a->unit.addr < b->unit.addr);
}

/* Returns whether it found any. Code that the linker dropped has a range at address 0. */
static bool list_ranges(UT_array *ranges, struct elf_file file)
{
    elf_file_unpack(file);
    Dwarf *dwarf = file.elf != NULL ? dwarf_begin_elf(file.elf, DWARF_C_READ, NULL) : NULL;
    struct unit_range range = {0};
    for (Dwarf_CU *unit = NULL; dwarf != NULL && dwarf_get_units(dwarf, unit, &unit, NULL, NULL,
                                                                 &range.unit, NULL) == 0;) {
        Dwarf_Addr base;
        for (ptrdiff_t next = 0;
             (next = dwarf_ranges(&range.unit, next, &base, &range.start, &range.end)) > 0;) {
            if (range.start > 1 && range.start < range.end)
                utarray_push_back(ranges, &range);
        }
    }
    if (utarray_len(ranges) == 0) {
        dwarf_end(dwarf);
        return false;
    }
    utarray_sort(ranges, compare_ranges);
    elf_file_keep(file);
    return true;
}

static struct line_index *read_index(const struct symbol_file *file)
{
    struct line_index *index = tool_allocate(sizeof *index);
    utarray_init(&index->ranges, &unit_range_icd);
    struct elf_file own = elf_file_open(file);
    if (own.elf == NULL || list_ranges(&index->ranges, own))
        return index;
    struct elf_file debug = elf_file_open_debug(file, own.elf);
    if (!list_ranges(&index->ranges, debug))
        elf_file_close(debug);
    elf_file_close(own);
    return index;
}

static const char *complete_name(struct line_index *index, Dwarf_Die *unit, const char *given)
{
    struct full_name *name;
    HASH_FIND_PTR(index->names, &given, name);
    if (name != NULL)
        return name->full;
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    /* A relative directory is in the name already, and says no more. */
    if (given[0] == '/' || folder == NULL || folder[0] != '/')
        return given;
    size_t size = strlen(folder) + strlen(given) + 2;
    name = tool_allocate(sizeof *name);
    name->given = given;
    name->full = tool_allocate(size);
    snprintf(name->full, size, "%s/%s", folder, given);
    HASH_ADD_PTR(index->names, given, name);
    return name->full;
}

static int compare_with_range(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const struct unit_range *range = element;
    return address < range->start ? -1 : address >= range->end;
}

static UT_array *find_ranges(struct symbol_file *file)
{
    if (file->lines == NULL)
        file->lines = read_index(file);
    return &file->lines->ranges;
}

static sdbi_source describe_line(struct line_index *index, Dwarf_Die *unit, Dwarf_Line *line)
{
    const char *name = dwarf_linesrc(line, NULL, NULL);
    int number, column = 0;
    if (line == NULL || name == NULL || dwarf_lineno(line, &number) != 0)
        return (sdbi_source){0};
    dwarf_linecol(line, &column);
    return (sdbi_source){complete_name(index, unit, name), (unsigned)number, (unsigned)column};
}

static struct unit_range *find_range(struct symbol_file *file, uint64_t address)
{
    const UT_array *ranges = find_ranges(file);
    return utarray_len(ranges) > 0 ? utarray_find(ranges, &address, compare_with_range) : NULL;
}

sdbi_source symbol_file_find_line(struct symbol_file *file, uint64_t address)
{
    struct unit_range *range = find_range(file, address);
    if (range == NULL)
        return (sdbi_source){0};
    return describe_line(file->lines, &range->unit, dwarf_getsrc_die(&range->unit, address));
}

/* NOLINTNEXTLINE(misc-no-recursion): at most NESTING_MAX deep */
static void list_inlined(UT_array *list, Dwarf_Die *parent, unsigned nesting)
{
    struct inlined_range range;
    if (nesting == NESTING_MAX || dwarf_child(parent, &range.call) != 0)
        return;
    do {
        Dwarf_Addr base;
        for (ptrdiff_t next = 0;
             dwarf_tag(&range.call) == DW_TAG_inlined_subroutine &&
             (next = dwarf_ranges(&range.call, next, &base, &range.start, &range.end)) > 0;)
            utarray_push_back(list, &range);
        list_inlined(list, &range.call, nesting + 1);
    } while (dwarf_siblingof(&range.call, &range.call) == 0);
}

/* A unit has a range for each function that lies in a section of its own. They share one list. */
static const UT_array *find_inlined(struct line_index *index, struct unit_range *range)
{
    if (range->inlined != NULL)
        return range->inlined;
    utarray_new(range->inlined, &inlined_range_icd);
    list_inlined(range->inlined, &range->unit, 0);
    for (struct unit_range *each = NULL; (each = utarray_next(&index->ranges, each)) != NULL;) {
        if (each->unit.addr == range->unit.addr)
            each->inlined = range->inlined;
    }
    return range->inlined;
}

static Dwarf_Word read_number(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr(die, name, &attribute), &number);
    return number;
}

static sdbi_source describe_call(struct line_index *index, Dwarf_Die *unit, Dwarf_Die *call)
{
    Dwarf_Files *files = NULL;
    dwarf_getsrcfiles(unit, &files, NULL);
    const char *name = dwarf_filesrc(files, read_number(call, DW_AT_call_file), NULL, NULL);
    if (name == NULL)
        return (sdbi_source){0};
    return (sdbi_source){complete_name(index, unit, name),
                         (unsigned)read_number(call, DW_AT_call_line),
                         (unsigned)read_number(call, DW_AT_call_column)};
}

sdbi_source symbol_file_find_inlined_call(struct symbol_file *file, uint64_t address, size_t depth)
{
    struct unit_range *range = find_range(file, address);
    if (range == NULL)
        return (sdbi_source){0};
    const UT_array *list = find_inlined(file->lines, range);
    struct inlined_range *all = utarray_front(list);
    for (size_t i = utarray_len(list); i-- > 0;) {
        if (all[i].start > 1 && address >= all[i].start && address < all[i].end && depth-- == 0)
            return describe_call(file->lines, &range->unit, &all[i].call);
    }
    return (sdbi_source){0};
}

static uint64_t address_of(Dwarf_Lines *lines, size_t index)
{
    Dwarf_Addr address = UINT64_MAX;
    dwarf_lineaddr(dwarf_onesrcline(lines, index), &address);
    return address;
}

/* libdw keeps a unit's lines in the order of their addresses. */
static size_t find_first_line(Dwarf_Lines *lines, size_t count, uint64_t address)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = (low + count) / 2;
        if (address_of(lines, middle) < address)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

void symbol_file_each_line(struct symbol_file *file, uint64_t bias,
                           void (*take)(void *context, uint64_t address, sdbi_source source),
                           void *context)
{
    UT_array *ranges = find_ranges(file);
    for (struct unit_range *range = NULL; (range = utarray_next(ranges, range)) != NULL;) {
        Dwarf_Lines *lines;
        size_t count;
        if (dwarf_getsrclines(&range->unit, &lines, &count) != 0)
            continue;
        for (size_t i = find_first_line(lines, count, range->start);
             i < count && address_of(lines, i) < range->end; i++) {
            Dwarf_Line *line = dwarf_onesrcline(lines, i);
            bool is_statement = false, is_end = true;
            dwarf_linebeginstatement(line, &is_statement);
            dwarf_lineendsequence(line, &is_end);
            sdbi_source source = describe_line(file->lines, &range->unit, line);
            if (is_statement && !is_end && source.file != NULL)
                take(context, address_of(lines, i) + bias, source);
        }
    }
}
