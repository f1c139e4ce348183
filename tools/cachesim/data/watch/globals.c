#include "globals.h"

#include <elf.h>
#include <string.h>
#include <sys/param.h>

enum piece_kind {
    VARIABLE,
    SECTION,
    REST,
};

/* Keeps a name from being put together and looked up at each use. */
static struct item **slot_of(const sdbi_image *image, enum piece_kind kind, uint64_t address)
{
    static sdbi_table *pieces;
    if (pieces == NULL)
        pieces = sdbi_total_table(1, SDBI_MAX);
    const uint64_t key[] = {(uintptr_t)image, kind, address};
    return (struct item **)sdbi_table_row(pieces, key, sizeof key)->columns;
}

static struct item *name_part(const sdbi_image *image, enum piece_kind kind, uint64_t address,
                              const char *name)
{
    struct item **item = slot_of(image, kind, address);
    if (*item == NULL)
        *item =
            items_make(ITEM_GLOBAL, image, 0, "%s of %s", name, basename(sdbi_image_path(image)));
    return *item;
}

static struct item *find_section(sdbi_image *image, uint64_t address, uint64_t *end)
{
    sdbi_section section;
    for (size_t i = 0; sdbi_image_section(image, i, &section); i++) {
        const bool takes_no_room = (section.flags & SHF_TLS) && section.type == SHT_NOBITS;
        if (!(section.flags & SHF_ALLOC) || takes_no_room)
            continue;
        if (address - section.address < section.size) {
            *end = MIN(*end, section.address + section.size);
            return name_part(image, SECTION, section.address, section.name);
        }
        if (section.address > address)
            *end = MIN(*end, section.address);
    }
    return name_part(image, REST, 0, "the rest");
}

struct item *globals_find(sdbi_image *image, uint64_t address, uint64_t *end)
{
    sdbi_symbol variable;
    const bool has_variable = sdbi_image_variable(image, address, &variable);
    *end = has_variable ? variable.address : UINT64_MAX;
    if (!has_variable || variable.address > address) {
        return find_section(image, address, end);
    }
    *end = variable.address + variable.size;
    struct item **item = slot_of(image, VARIABLE, variable.address);
    if (*item == NULL)
        *item = items_make(ITEM_GLOBAL, image, variable.address - sdbi_image_bias(image), "%s",
                           variable.name);
    return *item;
}
