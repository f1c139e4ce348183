#include "master/recording/store/journal_walk.h"

#include "master/recording/store/memory.h"

#include <inttypes.h>

/* These are part of the recording's format. To change one takes a new version. */
_Static_assert(sizeof(struct event_record) == 200 && sizeof(struct state_record) == 2848 &&
                   sizeof(struct end_record) == 2888 && sizeof(struct mapping_record) == 56 &&
                   sizeof(struct progress_point_record) == 168 &&
                   sizeof(struct thread_record) == 16 && sizeof(struct core_answer) == 24 &&
                   sizeof(struct spin_record) == 176 && RECORD_SPIN == 16,
               "master/recording/FORMAT.md specifies the journal");

bool journal_walk_on(struct journal_walk *walk)
{
    uint64_t left = walk->size - walk->next;
    if (left < sizeof walk->header)
        return false;
    memcpy(&walk->header, walk->bytes + walk->next, sizeof walk->header);
    if (walk->header.size > left - sizeof walk->header)
        return false;
    walk->body = walk->bytes + walk->next + sizeof walk->header;
    walk->next += sizeof walk->header + walk->header.size;
    return true;
}

static bool get_body(const struct journal_walk *walk, void *record, size_t size)
{
    if (walk->header.size != size)
        return false;
    memcpy(record, walk->body, size);
    return true;
}

bool journal_walk_get_mapping(const struct journal_walk *walk, struct mapping_record *record)
{
    return walk->header.kind >= RECORD_MAP && walk->header.kind <= RECORD_SHARE &&
           get_body(walk, record, sizeof *record);
}

static bool is_pages(struct range range)
{
    return range.start <= range.end && range.end <= USER_ADDRESS_END &&
           (range.start | range.end) % PAGE_BYTES == 0;
}

static bool is_sound_end(const struct journal_walk *walk)
{
    struct end_record end;
    if (walk->header.size < sizeof end || walk->next != walk->size)
        return false;
    memcpy(&end, walk->body, sizeof end);
    uint64_t ranges_bytes = walk->header.size - sizeof end;
    if (end.kind > END_CUT_SHORT || ranges_bytes % sizeof(struct range) != 0 ||
        end.written_count != ranges_bytes / sizeof(struct range))
        return false;
    for (uint64_t i = 0; i < end.written_count; i++) {
        struct range range;
        memcpy(&range, walk->body + sizeof end + i * sizeof range, sizeof range);
        if (!is_pages(range))
            return false;
    }
    return true;
}

static bool is_sound_event(const struct event_record *event)
{
    if (event->kind == EVENT_INPUT)
        return event->input.instruction <= INPUT_LSL && event->input.gpr < GPR_COUNT;
    return event->kind <= EVENT_VSYSCALL;
}

static bool is_sound_record(const struct journal_walk *walk, uint64_t files)
{
    struct event_record event;
    struct thread_record thread;
    struct mapping_record mapping;
    switch (walk->header.kind) {
    case RECORD_EVENT:
        return get_body(walk, &event, sizeof event) && is_sound_event(&event);
    case RECORD_RETURN:
        return get_body(walk, &event, sizeof event) && event.kind <= EVENT_SYSCALL_32;
    case RECORD_END:
        return is_sound_end(walk);
    case RECORD_PROGRESS_POINT:
        return walk->header.size == sizeof(struct progress_point_record);
    case RECORD_SPIN:
        return walk->header.size == sizeof(struct spin_record);
    case RECORD_STATE:
        return walk->header.size == sizeof(struct state_record);
    case RECORD_WRITE:
    case RECORD_FORCE:
        return walk->header.size >= sizeof(guest_addr);
    case RECORD_CORE:
        return walk->header.size % sizeof(struct core_answer) == 0 &&
               walk->header.size <= CORE_ANSWERS_MAX * sizeof(struct core_answer);
    case RECORD_THREAD:
        return get_body(walk, &thread, sizeof thread) && thread.change <= THREAD_ENDS_LAST &&
               thread.number <= UINT32_MAX;
    default:
        return journal_walk_get_mapping(walk, &mapping) &&
               mapping.range.start <= mapping.range.end &&
               (walk->header.kind != RECORD_MAP || mapping.object <= files);
    }
}

bool journal_check(struct journal_walk walk, uint64_t files, GError **error)
{
    uint64_t start = 0;
    while (journal_walk_on(&walk) && is_sound_record(&walk, files) &&
           (start > 0 || walk.header.kind == RECORD_STATE)) {
        if (walk.header.kind == RECORD_END)
            return true;
        start = walk.next;
    }
    return store_fail(error, "a journal has no sound record at its byte %" PRIu64, start);
}
