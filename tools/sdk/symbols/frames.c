/* The functions that an ELF file's .eh_frame describes, which stripping leaves in place. libdw
 * splits the section into entries, but tells no entry's addresses. */
#include "tools/sdk/symbols/elf_file.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#define FORMAT_BITS 0x0f
#define BASE_BITS 0xf0

struct frames {
    const uint8_t *identity;
    Elf_Data *data;
    uint64_t address;
};

static const UT_icd symbol_icd = {.sz = sizeof(struct symbol)};

/* 0 for the formats that no compiler uses for an address. */
static size_t size_of_format(uint8_t encoding)
{
    switch (encoding & FORMAT_BITS) {
    case DW_EH_PE_udata4:
    case DW_EH_PE_sdata4:
        return sizeof(uint32_t);
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return sizeof(uint64_t);
    default:
        return 0;
    }
}

static uint64_t read_number(const uint8_t *bytes, uint8_t encoding)
{
    uint64_t number = 0;
    memcpy(&number, bytes, size_of_format(encoding));
    return (encoding & FORMAT_BITS) == DW_EH_PE_sdata4 ? (uint64_t)(int32_t)number : number;
}

/* Of the addresses in the entries that share the common one at `offset`; or DW_EH_PE_omit. */
static uint8_t find_encoding(const struct frames *frames, Dwarf_Off offset)
{
    Dwarf_CFI_Entry entry;
    if (dwarf_next_cfi(frames->identity, frames->data, true, offset, &offset, &entry) != 0 ||
        !dwarf_cfi_cie_p(&entry))
        return DW_EH_PE_omit;
    const char *letter = entry.cie.augmentation;
    if (strchr(letter, 'R') == NULL)
        return DW_EH_PE_absptr;
    for (size_t at = 0; at < entry.cie.augmentation_data_size && *letter != '\0'; letter++) {
        uint8_t encoding = entry.cie.augmentation_data[at];
        if (*letter == 'R')
            return encoding;
        if (*letter == 'L')
            at++;
        else if (*letter == 'P' && size_of_format(encoding) > 0)
            at += 1 + size_of_format(encoding);
        else if (*letter != 'z' && *letter != 'S')
            break;
    }
    return DW_EH_PE_omit;
}

static void add_frame(UT_array *list, const struct frames *frames, const Dwarf_FDE *entry)
{
    uint8_t encoding = find_encoding(frames, entry->CIE_pointer), base = encoding & BASE_BITS;
    size_t size = size_of_format(encoding);
    if (size == 0 || entry->start + 2 * size > entry->end ||
        (base != DW_EH_PE_absptr && base != DW_EH_PE_pcrel))
        return;
    struct symbol function = {.address = read_number(entry->start, encoding),
                              .size = read_number(entry->start + size, encoding),
                              .is_function = true};
    if (base == DW_EH_PE_pcrel)
        function.address +=
            frames->address + (uint64_t)(entry->start - (uint8_t *)frames->data->d_buf);
    if (function.size > 0)
        utarray_push_back(list, &function);
}

static void read_frames(UT_array *list, const struct frames *frames)
{
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off offset = 0;
         dwarf_next_cfi(frames->identity, frames->data, true, offset, &offset, &entry) == 0;) {
        if (!dwarf_cfi_cie_p(&entry))
            add_frame(list, frames, &entry.fde);
    }
}

static int compare_frames(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return (a->size > b->size) - (a->size < b->size);
}

UT_array *symbol_file_frames(struct symbol_file *file)
{
    if (file->frames != NULL)
        return file->frames;
    utarray_new(file->frames, &symbol_icd);
    struct elf_file own = elf_file_open(file);
    const sdbi_section *section;
    for (size_t i = 0; (section = symbol_file_section(file, i)) != NULL; i++) {
        if (strcmp(section->name, ".eh_frame") != 0)
            continue;
        struct frames frames = {(const uint8_t *)elf_getident(own.elf, NULL),
                                elf_rawdata(elf_getscn(own.elf, i + 1), NULL), section->address};
        if (frames.identity != NULL && frames.data != NULL && frames.data->d_buf != NULL)
            read_frames(file->frames, &frames);
    }
    elf_file_close(own);
    if (utarray_len(file->frames) > 0)
        utarray_sort(file->frames, compare_frames);
    return file->frames;
}
