#include "items.h"

#include "../../../common/text.h"

#include <sys/param.h>

struct item **items;
uint32_t item_count;

struct item *items_find(const struct item_key *key, size_t size)
{
    static sdbi_table *table;
    static size_t room;
    if (table == NULL)
        table = sdbi_total_table(howmany(sizeof(struct item), sizeof(uint64_t)), SDBI_MAX);
    const sdbi_row *row = sdbi_table_row(table, key, size);
    struct item *item = (struct item *)row->columns;
    if (item->number != 0)
        return item;
    *item = (struct item){
        .number = ++item_count, .kind = (uint32_t)key->kind, .key = row->key, .key_size = size};
    if (item_count >= room) {
        room = 2 * (size_t)item_count;
        items = reallocarray(items, room, sizeof(struct item *));
        if (items == NULL)
            sdbi_refuse("there is no memory for %zu names of data", room);
    }
    return items[item_count] = item;
}

struct item *items_make(enum item_kind kind, const sdbi_image *image, uint64_t offset,
                        const char *format, ...)
{
    static uint64_t words[(sizeof(struct item_key) + 2UL * NAME_MAX_BYTES) / sizeof(uint64_t)];
    struct item_key *key = (struct item_key *)words;
    *key = (struct item_key){kind, offset};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(key->texts, NAME_MAX_BYTES, format, arguments);
    va_end(arguments);
    char *path = strchr(key->texts, '\0') + 1;
    snprintf(path, NAME_MAX_BYTES, "%s", image != NULL ? sdbi_image_path(image) : "");
    return items_find(key, (size_t)(strchr(path, '\0') + 1 - (char *)key));
}

struct item *items_of_allocator(void)
{
    static struct item *item;
    if (item == NULL)
        item = items_make(ITEM_HEAP, NULL, 0, "the allocator's own work");
    return item;
}
