#include "tools/sdk/symbols/symbols.h"

#include "tools/sdk/symbols/elf_file.h"
#include "tools/sdk/tool.h"

#include <sys/param.h>
#include <unistd.h>

#define PAGE_MASK_OF_FILES (~(uint64_t)0xfff)
#define HIDDEN_VERSION 0x8000
#define COLD_SUFFIX ".cold"

static const UT_icd segment_icd = {.sz = sizeof(GElf_Phdr)};
static const UT_icd symbol_icd = {.sz = sizeof(struct symbol)};

static const char *read_interpreter(int fd, const GElf_Phdr *segment)
{
    size_t size = MIN(segment->p_filesz, PATH_MAX);
    char *path = tool_allocate(size + 1);
    (void)!pread(fd, path, size, (off_t)segment->p_offset);
    return path;
}

struct symbol_file *symbol_file_open(const char *path, int (*open)(const void *owner),
                                     const void *owner)
{
    struct symbol_file file = {.start = UINT64_MAX, .path = path, .open = open, .owner = owner};
    struct elf_file opened = elf_file_open_first(&file);
    if (opened.elf == NULL)
        return NULL;
    utarray_init(&file.segments, &segment_icd);
    GElf_Ehdr header = {0};
    gelf_getehdr(opened.elf, &header);
    file.header = (sdbi_header){.entry = header.e_entry, .is_relocatable = header.e_type == ET_DYN};
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(opened.elf, i, &segment) != NULL; i++) {
        if (segment.p_type == PT_INTERP && file.header.interpreter == NULL)
            file.header.interpreter = read_interpreter(opened.fd, &segment);
        if (segment.p_type != PT_LOAD)
            continue;
        file.start = MIN(file.start, segment.p_vaddr & PAGE_MASK_OF_FILES);
        file.end = MAX(file.end, segment.p_vaddr + segment.p_memsz);
        if (segment.p_flags & PF_X)
            utarray_push_back(&file.segments, &segment);
    }
    elf_file_close(opened);
    return memcpy(tool_allocate(sizeof file), &file, sizeof file);
}

void symbol_file_discard(struct symbol_file *file)
{
    utarray_done(&file->segments);
    free((void *)file->header.interpreter);
    free(file);
}

bool symbol_file_place(const struct symbol_file *file, uint64_t offset, uint64_t *address)
{
    for (const GElf_Phdr *segment = NULL; (segment = utarray_next(&file->segments, segment));) {
        if (offset >= (segment->p_offset & PAGE_MASK_OF_FILES) &&
            offset < segment->p_offset + segment->p_filesz) {
            *address = segment->p_vaddr - segment->p_offset + offset;
            return true;
        }
    }
    return false;
}

static Elf_Scn *find_section(Elf *elf, GElf_Word type, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; elf != NULL && (section = elf_nextscn(elf, section)) != NULL;) {
        if (gelf_getshdr(section, header) != NULL && header->sh_type == type)
            return section;
    }
    return NULL;
}

/* A label in assembly code has no type and no size. It is taken to reach to its section's end,
 * until list_functions cuts it short. */
static bool describe(struct symbol *symbol, Elf *elf, const GElf_Sym *entry)
{
    int type = GELF_ST_TYPE(entry->st_info);
    GElf_Shdr home;
    if (entry->st_shndx == SHN_UNDEF || entry->st_shndx >= SHN_LORESERVE ||
        (type > STT_FUNC && type != STT_GNU_IFUNC) ||
        gelf_getshdr(elf_getscn(elf, entry->st_shndx), &home) == NULL)
        return false;
    uint64_t room = home.sh_addr + home.sh_size - entry->st_value;
    *symbol = (struct symbol){
        .address = entry->st_value,
        .size = entry->st_size != 0 ? entry->st_size : room,
        .is_function = type != STT_OBJECT && (home.sh_flags & SHF_EXECINSTR) && room > 0 &&
                       room <= home.sh_size,
        .is_label = entry->st_size == 0,
        .is_local_label =
            entry->st_size == 0 && entry->st_info == GELF_ST_INFO(STB_LOCAL, STT_NOTYPE),
        .is_resolver = type == STT_GNU_IFUNC,
        .binding = GELF_ST_BIND(entry->st_info),
    };
    return true;
}

/* Returns whether the file has such a table. */
static bool read_table(struct symbol_file *file, Elf *elf, GElf_Word type)
{
    GElf_Shdr header = {0}, unused;
    Elf_Scn *section = find_section(elf, type, &header);
    Elf_Data *entries = elf_getdata(section, NULL);
    Elf_Data *versions =
        type == SHT_DYNSYM ? elf_getdata(find_section(elf, SHT_GNU_versym, &unused), NULL) : NULL;
    GElf_Sym entry;
    for (int i = 0; entries != NULL && gelf_getsym(entries, i, &entry) != NULL; i++) {
        struct symbol symbol;
        const char *name = elf_strptr(elf, header.sh_link, entry.st_name);
        if (name == NULL || *name == '\0' || !describe(&symbol, elf, &entry) ||
            (file->omits_weak && symbol.binding == STB_WEAK))
            continue;
        const char *mark = strchrnul(name, '@');
        GElf_Versym version = 0;
        gelf_getversym(versions, i, &version);
        symbol.is_old_version = (version & HIDDEN_VERSION) || (mark[0] == '@' && mark[1] != '@');
        symbol.is_dynamic = type == SHT_DYNSYM;
        symbol.is_cold = strstr(symbol_find_suffix(name), COLD_SUFFIX) != NULL;
        symbol.name = memcpy(tool_allocate((size_t)(mark - name) + 1), name, (size_t)(mark - name));
        utarray_push_back(file->symbols, &symbol);
    }
    return entries != NULL;
}

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* Of several names for one address, the one that a programmer would write comes first. An IFUNC
 * shares its address with its resolver. */
static uint64_t rank_name(const struct symbol *symbol)
{
    return (uint64_t)symbol->is_label << 62 | (uint64_t)symbol->is_old_version << 61 |
           (uint64_t)!symbol->is_resolver << 60 | (uint64_t)(symbol->binding == STB_LOCAL) << 59 |
           strspn(symbol->name, "_") << 32 | strlen(symbol->name);
}

static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    if (a->address != b->address)
        return compare_numbers(a->address, b->address);
    int order = compare_numbers(rank_name(a), rank_name(b));
    return order != 0 ? order : strcmp(a->name, b->name);
}

/* Functions never overlap. A label counts only outside every function that has a size. */
static void list_functions(UT_array *functions, const UT_array *symbols)
{
    for (const struct symbol *symbol = NULL; (symbol = utarray_next(symbols, symbol)) != NULL;) {
        struct symbol *last = utarray_back(functions);
        bool is_inside = last != NULL && symbol->address - last->address < last->size;
        if (!symbol->is_function || (is_inside && (symbol->address == last->address ||
                                                   (symbol->is_label && !last->is_label))))
            continue;
        if (is_inside)
            last->size = symbol->address - last->address;
        utarray_push_back(functions, symbol);
    }
}

const UT_array *symbol_file_functions(struct symbol_file *file)
{
    if (file->functions != NULL)
        return file->functions;
    utarray_new(file->symbols, &symbol_icd);
    utarray_new(file->functions, &symbol_icd);
    struct elf_file own = elf_file_open(file);
    if (own.elf != NULL && !read_table(file, own.elf, SHT_SYMTAB)) {
        struct elf_file debug = elf_file_open_debug(file, own.elf);
        if (!read_table(file, debug.elf, SHT_SYMTAB))
            read_table(file, own.elf, SHT_DYNSYM);
        elf_file_close(debug);
    }
    elf_file_close(own);
    if (utarray_len(file->symbols) > 0)
        utarray_sort(file->symbols, compare_symbols);
    list_functions(file->functions, file->symbols);
    return file->functions;
}

static int compare_with_function(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const struct symbol *function = element;
    return address < function->address ? -1 : address - function->address >= function->size;
}

struct symbol *symbols_find(const UT_array *symbols, uint64_t address)
{
    return utarray_len(symbols) > 0 ? utarray_find(symbols, &address, compare_with_function) : NULL;
}

size_t symbol_file_find_function(struct symbol_file *file, uint64_t address)
{
    const UT_array *functions = symbol_file_functions(file);
    const struct symbol *found = symbols_find(functions, address);
    return found != NULL ? (size_t)utarray_eltidx(functions, found) : SIZE_MAX;
}

/* They never overlap: of those that would, the first is kept. */
static void list_variables(struct symbol_file *file)
{
    symbol_file_functions(file);
    utarray_new(file->variables, &symbol_icd);
    uint64_t end = 0;
    for (const struct symbol *each = NULL; (each = utarray_next(file->symbols, each)) != NULL;) {
        if (each->is_function || each->is_label || each->address < end)
            continue;
        struct symbol variable = *each;
        variable.name = symbol_demangle(each->name);
        utarray_push_back(file->variables, &variable);
        end = each->address + each->size;
    }
}

const struct symbol *symbol_file_find_variable(struct symbol_file *file, uint64_t address)
{
    if (file->variables == NULL)
        list_variables(file);
    const struct symbol *all = utarray_front(file->variables);
    size_t low = 0;
    for (size_t high = utarray_len(file->variables); low < high;) {
        size_t middle = (low + high) / 2;
        if (all[middle].address + all[middle].size <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return utarray_eltptr(file->variables, low);
}

const struct symbol *symbol_file_find_name(struct symbol_file *file, const char *name)
{
    symbol_file_functions(file);
    const struct symbol *best = NULL;
    for (const struct symbol *each = NULL; (each = utarray_next(file->symbols, each)) != NULL;) {
        if (strcmp(each->name, name) == 0 && (best == NULL || rank_name(each) < rank_name(best)))
            best = each;
    }
    return best;
}

bool symbol_file_is_cold_part(struct symbol_file *file, const struct symbol *part, uint64_t address)
{
    const struct symbol *all = utarray_front(file->symbols);
    size_t low = 0, count = utarray_len(file->symbols);
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (all[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < count && all[low].address == address; low++) {
        size_t length = strlen(all[low].name);
        if (strncmp(part->name, all[low].name, length) == 0 &&
            strncmp(part->name + length, COLD_SUFFIX, strlen(COLD_SUFFIX)) == 0)
            return true;
    }
    return false;
}
