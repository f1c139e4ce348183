#include "notes.h"

#include <string.h>

static struct hierarchy *hierarchy;
static const struct listener *listener;
static uint64_t slice; /* it counts up in a lane */

void notes_setup(struct hierarchy *h, const struct listener *own)
{
    hierarchy = h;
    listener = own;
}

void notes_begin_slice(void)
{
    slice++;
}

uint32_t notes_name(struct item *item)
{
    if (item->told_in != slice)
        notes_send((struct note){NOTE_ITEM, .item = item->number}, item->key, item->key_size);
    item->told_in = slice;
    return item->number;
}

void notes_send(struct note note, const void *rest, size_t rest_size)
{
    static uint64_t own_room[NOTE_MAX_BYTES / sizeof(uint64_t)];
    const size_t size = sizeof note + rest_size;
    struct note *room = sdbi_is_serial() ? own_room : hierarchy_note(hierarchy, listener, size);
    *room = note;
    if (rest_size > 0)
        memcpy(room + 1, rest, rest_size);
    if (sdbi_is_serial())
        listener->replay(room, size);
}
