/* The sections of an ELF file, and their bytes. */
#include "tools/sdk/symbols/elf_file.h"
#include "tools/sdk/tool.h"

#include <unistd.h>

struct section {
    sdbi_section facts;
    uint64_t offset;
    uint8_t *bytes; /* once they are read */
};

static const UT_icd section_icd = {.sz = sizeof(struct section)};

static void read_sections(struct symbol_file *file)
{
    utarray_new(file->sections, &section_icd);
    struct elf_file own = elf_file_open(file);
    size_t names = 0;
    elf_getshdrstrndx(own.elf, &names);
    GElf_Shdr header;
    for (Elf_Scn *each = NULL; gelf_getshdr(each = elf_nextscn(own.elf, each), &header) != NULL;) {
        const char *name = elf_strptr(own.elf, names, header.sh_name);
        size_t size = name != NULL ? strlen(name) + 1 : 0;
        struct section section = {
            .facts = {.name = size > 0 ? memcpy(tool_allocate(size), name, size) : "",
                      .address = header.sh_addr,
                      .size = header.sh_size,
                      .flags = header.sh_flags,
                      .type = header.sh_type},
            .offset = header.sh_offset};
        utarray_push_back(file->sections, &section);
    }
    elf_file_close(own);
}

static struct section *find_section(struct symbol_file *file, size_t index)
{
    if (file->sections == NULL)
        read_sections(file);
    return utarray_eltptr(file->sections, index);
}

const sdbi_section *symbol_file_section(struct symbol_file *file, size_t index)
{
    const struct section *section = find_section(file, index);
    return section != NULL ? &section->facts : NULL;
}

const uint8_t *symbol_file_section_bytes(struct symbol_file *file, size_t index)
{
    struct section *section = find_section(file, index);
    if (section == NULL || section->facts.type == SHT_NOBITS ||
        section->facts.size > (uint64_t)file->status.st_size)
        return NULL;
    if (section->bytes != NULL)
        return section->bytes;
    struct elf_file own = elf_file_open(file);
    uint8_t *bytes = tool_allocate(section->facts.size);
    if (pread(own.fd, bytes, section->facts.size, (off_t)section->offset) ==
        (ssize_t)section->facts.size)
        section->bytes = bytes;
    else
        free(bytes);
    elf_file_close(own);
    return section->bytes;
}
