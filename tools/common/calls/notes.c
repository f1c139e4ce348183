#include "notes.h"

#include <string.h>
#include <sys/param.h>

static uint8_t waiting[CALLS_WRITE_MAX];
static size_t waiting_bytes;
static uint64_t part;

void notes_begin(void)
{
    part++;
    waiting_bytes = 0;
}

void notes_flush(void)
{
    if (waiting_bytes > 0)
        calls_settings.write_log(waiting, waiting_bytes);
    waiting_bytes = 0;
}

static void put_bytes(const void *bytes, size_t size)
{
    for (size_t done = 0, piece; done < size; done += piece) {
        if (waiting_bytes == sizeof waiting)
            notes_flush();
        piece = MIN(size - done, sizeof waiting - waiting_bytes);
        memcpy(waiting + waiting_bytes, (const uint8_t *)bytes + done, piece);
        waiting_bytes += piece;
    }
}

void notes_write(struct note note, const void *more, size_t size)
{
    note.words = howmany(size, sizeof(uint64_t)) & 0xffffff;
    put_bytes(&note, sizeof note);
    put_bytes(more, size);
    put_bytes(&(uint64_t){0}, -size % sizeof(uint64_t));
}

uint32_t notes_name_node(struct node *node)
{
    if (node == NULL)
        return NO_NODE;
    if (node->logged_in != part)
        notes_write((struct note){NOTE_NODE, .number = node->number, .a = node->row->key_size},
                    node->row->key, node->row->key_size);
    node->logged_in = part;
    return node->number;
}

uint32_t notes_name_edge(struct edge *edge)
{
    if (edge->logged_in != part) {
        const uint32_t site = notes_name_node(edge->site), callee = notes_name_node(edge->callee);
        notes_write((struct note){NOTE_EDGE, .number = edge->number, .a = site, .b = callee}, NULL,
                    0);
    }
    edge->logged_in = part;
    return edge->number;
}
