#include "jit_names.h"

#include "rows.h"
#include "text.h"

#include <sys/param.h>

#define SEPARATOR " | "

enum {
    NAMES_MAX = 4, /* that one place is given */
};

/* Sets: the starts of the map's entries under which other code has run too, and all names given. */
static sdbi_table *shared_entries, *names;

static int compare_insns(const void *left, const void *right)
{
    const struct jit_insn *a = left, *b = right;
    int order = compare_numbers(a->address, b->address);
    return order != 0 ? order : compare_numbers(a->size, b->size);
}

static uint64_t *find_sharing(const sdbi_code *entry)
{
    return sdbi_table_row(shared_entries, &entry->address, sizeof entry->address)->columns;
}

/* A map that is written at the end, as Java's is, lacks the code that has been freed. That shows
 * where an instruction has begun inside another, which a patched jump or call does not cause. */
void jit_names_learn(struct jit_insn *insns, size_t count)
{
    shared_entries = sdbi_total_table(1, SDBI_UNION);
    names = sdbi_total_table(1, SDBI_UNION);
    qsort(insns, count, sizeof *insns, compare_insns);
    uint64_t end = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t address = insns[i].address;
        sdbi_code entry, other;
        if (address < end && address != insns[i - 1].address && sdbi_jit_code(address, 0, &entry) &&
            !sdbi_jit_code(address, 1, &other) && !sdbi_jit_code(insns[i - 1].address, 1, &other))
            *find_sharing(&entry) = true;
        end = MAX(end, address + insns[i].size);
    }
}

/* Keeps the first NAMES_MAX in alphabetical order, and one more. Returns the new count. */
static size_t add_name(const char **list, size_t count, const char *name)
{
    size_t at = 0;
    while (at < count && strcmp(list[at], name) < 0)
        at++;
    if (at > NAMES_MAX || (at < count && strcmp(list[at], name) == 0))
        return count;
    count = MIN(count, NAMES_MAX);
    memmove(list + at + 1, list + at, (count - at) * sizeof *list);
    list[at] = name;
    return count + 1;
}

const char *jit_names_find(uint64_t address)
{
    const char *list[NAMES_MAX + 1];
    size_t count = 0;
    bool is_shared = false;
    sdbi_code entry;
    for (size_t i = 0; names != NULL && sdbi_jit_code(address, i, &entry); i++) {
        count = add_name(list, count, entry.name);
        is_shared |= *find_sharing(&entry);
    }
    if (count == 0)
        return NULL;
    UT_string name;
    utstring_init(&name);
    for (size_t i = 0; i < count; i++)
        utstring_printf(&name, "%s%s", i > 0 ? SEPARATOR : "", i < NAMES_MAX ? list[i] : "...");
    if (is_shared)
        utstring_printf(&name, SEPARATOR "???");
    const char *kept = sdbi_table_row(names, utstring_body(&name), utstring_len(&name))->key;
    utstring_done(&name);
    return kept;
}
