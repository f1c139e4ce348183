/* An ELF file's links to functions: the entries of its GOT, and the stubs of its PLT. */
#include "tools/sdk/symbols/elf_file.h"
#include "tools/sdk/tool.h"

static const UT_icd link_icd = {.sz = sizeof(struct link)};

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* One with an empty name if there is none. */
static const sdbi_section *find_section_at(struct symbol_file *file, uint64_t address)
{
    static const sdbi_section none = {.name = ""};
    const sdbi_section *section;
    for (size_t i = 0; (section = symbol_file_section(file, i)) != NULL; i++) {
        if ((section->flags & SHF_ALLOC) && section->type == SHT_PROGBITS &&
            address - section->address < section->size)
            return section;
    }
    return &none;
}

/* A pointer elsewhere is a variable, in which the program may store any other function. */
static bool is_only_for_linker(struct symbol_file *file, uint64_t address)
{
    const char *name = find_section_at(file, address)->name;
    return starts_with(name, ".got") || starts_with(name, ".igot") ||
           starts_with(name, ".data.rel.ro");
}

static const char *copy_function_name(Elf *elf, size_t table, size_t index)
{
    GElf_Shdr header;
    GElf_Sym entry;
    Elf_Scn *section = elf_getscn(elf, table);
    if (gelf_getshdr(section, &header) == NULL ||
        gelf_getsym(elf_getdata(section, NULL), (int)index, &entry) == NULL ||
        GELF_ST_TYPE(entry.st_info) == STT_OBJECT)
        return NULL;
    const char *name = elf_strptr(elf, header.sh_link, entry.st_name);
    size_t size = name != NULL ? strlen(name) + 1 : 0;
    return size > 1 ? memcpy(tool_allocate(size), name, size) : NULL;
}

static void read_relocations(struct symbol_file *file, Elf *elf, Elf_Scn *section, size_t table)
{
    Elf_Data *entries = elf_getdata(section, NULL);
    GElf_Rela entry;
    for (int i = 0; entries != NULL && gelf_getrela(entries, i, &entry) != NULL; i++) {
        uint64_t type = GELF_R_TYPE(entry.r_info);
        bool is_named = type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT ||
                        (type == R_X86_64_64 && entry.r_addend == 0);
        if (!(is_named || type == R_X86_64_IRELATIVE) || !is_only_for_linker(file, entry.r_offset))
            continue;
        struct link link = {.address = entry.r_offset, .resolver = (uint64_t)entry.r_addend};
        if (is_named)
            link.name = copy_function_name(elf, table, GELF_R_SYM(entry.r_info));
        if (!is_named || link.name != NULL)
            utarray_push_back(file->links, &link);
    }
}

static int compare_links(const void *left, const void *right)
{
    const struct link *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

const UT_array *symbol_file_links(struct symbol_file *file)
{
    if (file->links != NULL)
        return file->links;
    utarray_new(file->links, &link_icd);
    struct elf_file own = elf_file_open(file);
    GElf_Shdr header;
    for (Elf_Scn *each = NULL; gelf_getshdr(each = elf_nextscn(own.elf, each), &header) != NULL;) {
        if (header.sh_type == SHT_RELA && (header.sh_flags & SHF_ALLOC))
            read_relocations(file, own.elf, each, header.sh_link);
    }
    elf_file_close(own);
    if (utarray_len(file->links) > 0)
        utarray_sort(file->links, compare_links);
    return file->links;
}

const struct link *symbol_file_find_link(struct symbol_file *file, uint64_t address)
{
    const UT_array *links = symbol_file_links(file);
    const struct link key = {.address = address};
    return utarray_len(links) > 0 ? utarray_find(links, &key, compare_links) : NULL;
}

bool section_is_plt(const sdbi_section *section)
{
    return starts_with(section->name, ".plt") || starts_with(section->name, ".iplt");
}

bool symbol_file_is_plt(struct symbol_file *file, uint64_t address)
{
    return section_is_plt(find_section_at(file, address));
}

uint64_t symbol_file_find_lazy_plt(struct symbol_file *file, uint64_t *address)
{
    const sdbi_section *section;
    for (size_t i = 0; (section = symbol_file_section(file, i)) != NULL; i++) {
        *address = section->address;
        if (strcmp(section->name, ".plt") == 0)
            return section->size;
    }
    return *address = 0;
}
