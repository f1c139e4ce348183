/* What the log's entries hold:
 *
 *               address         pc                         what     other members
 *   LOG_CORE    the core
 *   LOG_FILL    a tag           newer lines << 32 | peak            level; `lines` is 1 if not
 * known LOG_UNSURE  the access's    the access's               its own  level; `lines` is an enum
 * doubt LOG_KNOWN   a listed tag                                        level LOG_WRITES  first
 * granule   how many                   its own  `level` is a coherent_levels
 */
#include "cores.h"

#include "../../common/allocate.h"

#include <string.h>
#include <sys/param.h>

enum {
    HOLDERS_FOR_A_LINE = 32, /* so that a write seldom searches a set in vain */
    USUAL_HOLDERS_MAX = 1 << 16,
    NEWER_SHIFT = 32,
    SUSPECTS_MAX = 16,
    WRITES_IN_AN_ENTRY = 2,
};

_Static_assert(sizeof(struct log_entry) == WRITES_IN_AN_ENTRY * sizeof(struct write),
               "they fill it");

/* What the reduce may have to count. */
enum doubt {
    MAY_BE_A_MISS = 1,
    MAY_BE_FOR_COHERENCE = 2,
};

void cores_make_private(const struct hierarchy *h, struct level *level)
{
    const uint64_t sets = level->sets;
    const size_t set_bytes = private_set_bytes(level->ways);
    uint64_t holders = sets;
    while (holders < MIN(sets * level->ways * HOLDERS_FOR_A_LINE, USUAL_HOLDERS_MAX))
        holders *= 2;
    free(level->tags);
    level->tags = NULL;
    level->per_core =
        (struct private_level){allocate(h->core_count * sets, set_bytes),
                               set_bytes,
                               sets * set_bytes,
                               allocate(holders, sizeof(uint64_t)),
                               holders,
                               (holders & -holders) - 1,
                               private_set_choose_methods(level->ways, set_widest_vectors())};
}

void cores_make_coherent(struct hierarchy *h, struct level *level, unsigned size_limit)
{
    const unsigned shift = (unsigned)__builtin_ctz(size_limit);
    struct coherent_levels *levels = h->coherent;
    while (levels < h->coherent + h->granule_size_count && levels->granule_shift != shift)
        levels++;
    if (levels == h->coherent + h->granule_size_count) {
        h->granule_size_count++;
        *levels = (struct coherent_levels){.granule_shift = shift};
    }
    levels->list[levels->count++] = level;
}

static void log_tag(struct hierarchy *h, enum log_kind kind, const struct level *level,
                    uint64_t tag)
{
    *hierarchy_extend_log(h, 1) =
        (struct log_entry){{.address = tag}, (uint16_t)level->number, .kind = kind};
}

void cores_switch(struct hierarchy *h, size_t core)
{
    h->core = core;
    h->cores_run |= (uint64_t)1 << core;
    if (h->is_cold)
        *hierarchy_extend_log(h, 1) = (struct log_entry){{.address = core}, .kind = LOG_CORE};
}

static inline enum finding touch_line(struct hierarchy *h, const struct level *level, uint64_t line)
{
    struct private_set *set = cores_find_set(level, h->core, line);
    const uint64_t newer = set->length;
    const enum finding finding = level->per_core.methods.touch(set, level->ways, line + 1);
    if (finding == FOUND)
        return FOUND;
    *holders_of(level, line) |= (uint64_t)1 << h->core;
    if (!h->is_cold || set->peak == level->ways)
        return finding == NOT_KNOWN ? ABSENT : finding;
    if (finding == NOT_KNOWN || private_set_count_valid(set) > set->peak) {
        set->peak = MAX(set->peak, private_set_count_valid(set));
        *hierarchy_extend_log(h, 1) =
            (struct log_entry){{.address = line + 1, .pc = newer << NEWER_SHIFT | set->peak},
                               (uint16_t)level->number,
                               .lines = finding == NOT_KNOWN,
                               .kind = LOG_FILL};
    }
    return finding;
}

/* NOLINTBEGIN(misc-no-recursion): a tree has three levels */

static void settle(struct hierarchy *h, const struct level *level, const struct record *record,
                   outcome found)
{
    const bool is_for_coherence = lines_with(found, INVALIDATED) != 0;
    const bool has_missed = is_for_coherence || lines_with(found, ABSENT) != 0;
    if (lines_with(found, NOT_KNOWN) != 0) {
        const unsigned doubts =
            (has_missed ? 0 : MAY_BE_A_MISS) | (is_for_coherence ? 0 : MAY_BE_FOR_COHERENCE);
        if (!has_missed)
            hierarchy_forget_below(h, level, record);
        prepare_to_log(h, record);
        *hierarchy_extend_log(h, 1) = (struct log_entry){*record, (uint16_t)level->number,
                                                         doubts & BOTH_LINES, LOG_UNSURE, true};
    }
    if (is_for_coherence)
        count_event(h, record, level->coherence_column + COHERENCE_MISSES);
    if (has_missed)
        hierarchy_miss(h, level, record);
}

void cores_access(struct hierarchy *h, const struct level *level, const struct record *record)
{
    const uint64_t first = first_line(level, record), last = last_line(level, record);
    outcome found = touch_line(h, level, first);
    if (last != first)
        found |= 2 * touch_line(h, level, last);
    if (found != FOUND)
        settle(h, level, record, found);
}

/* NOLINTEND(misc-no-recursion) */

void cores_fill(struct hierarchy *h, const struct level *level, const struct record *record,
                unsigned filled, unsigned evicted)
{
    outcome found = evicted * ABSENT;
    if (filled & 1)
        found |= touch_line(h, level, first_line(level, record));
    if (filled & 2)
        found |= 2 * touch_line(h, level, last_line(level, record));
    if (found != FOUND)
        settle(h, level, record, found);
}

/* The turn's fills have put as many valid lines at the head of the list. */
void cores_order_set(struct hierarchy *h, const struct level *level, const uint64_t *addresses,
                     size_t count)
{
    struct private_set *set = cores_find_set(level, h->core, addresses[0] >> level->line_shift);
    for (size_t i = 0; i < count; i++) {
        const uint64_t line = addresses[i] >> level->line_shift;
        set->tags[i] = line + 1;
        *holders_of(level, line) |= (uint64_t)1 << h->core;
    }
}

/* The address is that of a granule, since the log has no more. */
static struct record record_of_write(uint64_t address, uint32_t place)
{
    return (struct record){address, record_what(place, SDBI_CACHE_WRITE, 1), 0};
}

/* A written line that other cores may hold. */
struct suspect {
    uint64_t line, cores;
    struct record write;
};

static void invalidate_suspects(struct hierarchy *h, const struct level *level,
                                const struct suspect *suspects, size_t count)
{
    const struct private_level *own = &level->per_core;
    const size_t column = level->coherence_column + INVALIDATIONS;
    for (const struct suspect *suspect = suspects; suspect < suspects + count; suspect++) {
        for (uint64_t cores = suspect->cores; cores != 0; cores &= cores - 1) {
            const size_t core = (size_t)__builtin_ctzll(cores);
            const unsigned found =
                own->methods.invalidate(cores_find_set(level, core, suspect->line), level->ways,
                                        suspect->line + 1, own->like_mask);
            *holders_of(level, suspect->line) &= ~((uint64_t) !(found & MAY_HAVE_ITS_LIKE) << core);
            row_of(h, &suspect->write)[column] += found & HAD_THE_LINE;
            h->core_rows[h->core][column] += found & HAD_THE_LINE;
            if (h->listener_count > 0 && (found & HAD_THE_LINE))
                tell_listeners(h, &suspect->write, column);
        }
    }
}

/* Suspects wait a little, while the host fetches their sets. */
static void invalidate_in_level(struct hierarchy *h, const struct level *level, unsigned shift,
                                const struct write *writes, size_t count)
{
    const uint64_t *const holders = level->per_core.holders,
                          holder_count = level->per_core.holder_count;
    const uint64_t other_cores = ~((uint64_t)1 << h->core);
    struct suspect suspects[SUSPECTS_MAX];
    size_t suspect_count = 0;
    for (const struct write *write = writes; write < writes + count; write++) {
        for (uint64_t granule = write->first, end = granule + write->count; granule < end;
             granule++) {
            const uint64_t line = granule >> shift,
                           cores = holders[modulo(line, holder_count)] & other_cores;
            if (cores == 0)
                continue;
            cores_prefetch(level, (size_t)__builtin_ctzll(cores), line);
            suspects[suspect_count++] = (struct suspect){
                line, cores, record_of_write(granule << (level->line_shift - shift), write->place)};
            if (suspect_count == SUSPECTS_MAX) {
                invalidate_suspects(h, level, suspects, suspect_count);
                suspect_count = 0;
            }
        }
    }
    invalidate_suspects(h, level, suspects, suspect_count);
}

static void invalidate(struct hierarchy *h, const struct coherent_levels *levels,
                       const struct write *writes, size_t count)
{
    for (size_t i = 0; i < levels->count; i++)
        invalidate_in_level(h, levels->list[i], levels->list[i]->line_shift - levels->granule_shift,
                            writes, count);
}

void cores_write(struct hierarchy *h, const struct coherent_levels *levels,
                 const struct write *writes, size_t count)
{
    invalidate(h, levels, writes, count);
    if (!h->is_cold || count == 0)
        return;
    for (size_t i = 0; i < count; i++) {
        const struct record write =
            record_of_write(writes[i].first << levels->granule_shift, writes[i].place);
        prepare_to_log(h, &write);
    }
    const size_t following = howmany(count, WRITES_IN_AN_ENTRY);
    struct log_entry *entries = hierarchy_extend_log(h, 1 + following);
    entries[0] =
        (struct log_entry){{.pc = following}, (uint16_t)(levels - h->coherent), .kind = LOG_WRITES};
    memset(&entries[following], 0, sizeof *entries);
    memcpy(&entries[1], writes, count * sizeof *writes);
}

void cores_forget(struct hierarchy *h, const struct level *level, uint64_t line)
{
    struct private_set *set = cores_find_set(level, h->core, line);
    for (uint32_t position = set->length; position-- > 0;)
        log_tag(h, LOG_KNOWN, level, set->tags[position]);
    private_set_clear(set);
}

void cores_start_cold(struct hierarchy *h)
{
    for (; h->cores_run != 0; h->cores_run &= h->cores_run - 1) {
        for (size_t i = 0; i < h->level_count; i++) {
            const struct level *level = h->levels[i];
            for (uint64_t set = 0; is_private(level) && set < level->sets; set++)
                private_set_clear(
                    cores_find_set(level, (size_t)__builtin_ctzll(h->cores_run), set));
        }
    }
    cores_switch(h, h->core);
}

void cores_finish_log(struct hierarchy *h)
{
    for (uint64_t left = h->cores_run; left != 0; left &= left - 1) {
        cores_switch(h, (size_t)__builtin_ctzll(left));
        for (size_t i = 0; i < h->level_count; i++) {
            const struct level *level = h->levels[i];
            for (uint64_t set = 0; is_private(level) && set < level->sets; set++)
                cores_forget(h, level, set);
        }
    }
    h->cores_run = 0;
}

static void replay_fill(struct hierarchy *h, const struct level *level,
                        const struct log_entry *entry)
{
    const uint64_t tag = entry->record.address, newer = entry->record.pc >> NEWER_SHIFT;
    struct private_set *set = cores_find_set(level, h->core, tag - 1);
    if (entry->lines != 0)
        h->replayed |= private_set_take(set, level->ways, tag, (uint32_t)newer);
    private_set_keep(set, level->ways - (uint32_t)entry->record.pc);
}

static void replay_unsure(struct hierarchy *h, const struct level *level,
                          const struct log_entry *entry)
{
    const outcome found = h->replayed;
    h->replayed = FOUND;
    if ((entry->lines & MAY_BE_FOR_COHERENCE) && (found & INVALIDATED))
        count_event(h, &entry->record, level->coherence_column + COHERENCE_MISSES);
    if ((entry->lines & MAY_BE_A_MISS) && found != FOUND)
        hierarchy_miss(h, level, &entry->record);
}

static void replay_known(struct hierarchy *h, const struct level *level, uint64_t tag)
{
    const uint64_t line = (tag & ~STALE) - 1;
    level->per_core.methods.touch(cores_find_set(level, h->core, line), level->ways, tag);
    *holders_of(level, line) |= (uint64_t)1 << h->core;
}

size_t cores_replay_writes(struct hierarchy *h, const struct log_entry *entries,
                           const struct log_entry *end)
{
    const size_t count = MIN(h->open_writes.record.pc, (size_t)(end - entries));
    h->open_writes.record.pc -= count;
    invalidate(h, &h->coherent[h->open_writes.level], (const struct write *)entries,
               count * WRITES_IN_AN_ENTRY);
    return count;
}

size_t cores_replay(struct hierarchy *h, const struct log_entry *entry, const struct log_entry *end)
{
    if (entry->kind == LOG_WRITES) {
        h->open_writes = *entry;
        return cores_replay_writes(h, entry + 1, end);
    }
    if (entry->kind == LOG_CORE)
        h->core = entry->record.address;
    else if (entry->kind == LOG_FILL)
        replay_fill(h, h->levels[entry->level], entry);
    else if (entry->kind == LOG_UNSURE)
        replay_unsure(h, h->levels[entry->level], entry);
    else
        replay_known(h, h->levels[entry->level], entry->record.address);
    return 0;
}
