#include "master/capture/spins/dry_run.h"

#include "master/os/processor.h"
#include "slice/x86/instruction.h"

#include <sys/syscall.h>
#include <sys/uio.h>

enum {
    MOST_STEPS = 3000,
    CHUNK_BYTES = 256,
    MOST_CHUNKS = 128,
    MOST_SHARED_VIEWS = 1024,
    MOST_LOOPS = 32,
    MOST_CHANGES = 12,
    FRAME_BYTES = 4096, /* this near the stack pointer, memory is taken for the thread's own */

    /* A wait may keep this many counters; and a loop with no other sign of waiting is this short.
     */
    MOST_TALLIES = 2,
    LONGEST_PLAIN_WAIT = 128,

    /* A wait may take a rare path with this many loads; and its counters move by no more a pass. */
    MOST_NEW_LOADS = 16,
    LONGEST_STRIDE = 1 << 16,

    MOST_FALSE_SEARCHES = 4, /* each has cost a boundary */
};

/* A copy of some of the thread's code or data. */
struct chunk {
    guest_addr key; /* its address, plus one for code */
    bool is_shared; /* with another process */
    uint8_t bytes[CHUNK_BYTES + INSTRUCTION_MAX_BYTES];
    size_t size;
    bool is_loaded[CHUNK_BYTES]; /* a load has started there */
};

/* A backward branch or a `pause`, in one frame. */
struct loop {
    guest_addr site;
    bool is_pause;
    bool keeps_count; /* it has changed a register that calls preserve */
    unsigned passes, last_step, length;
    unsigned changed_registers; /* in its last pass */
    unsigned leaps;             /* passes that have changed a register as no counter changes */
    struct registers registers;
};

/* What the thread has done to memory. */
struct traffic {
    bool calls;
    bool loads;
    guest_addr last_shared_load; /* both outside its frames */
    unsigned new_loads;          /* there, from an address for the first time */
    bool changes_frame, changes_shared;
    bool changes_outer_frame; /* that of the outermost function that it has run */
    bool rewrites;            /* it stores what is there already, and not to take a lock */
    size_t change_count;
    struct change {
        guest_addr address;
        uint64_t first_value;
        unsigned strides, leaps; /* after the first change: as a counter makes them, or not */
        bool is_undone;          /* as that of a lock is */
    } changes[MOST_CHANGES];     /* outside its frames */
};

struct emulation {
    struct evaluation evaluation;
    const struct thread *thread;
    guest_addr stack; /* at the start */
    unsigned steps;
    bool computes; /* and so has gone no further */
    struct instruction last;
    struct traffic traffic;
    size_t shared_count, chunk_count;
    struct range shared[MOST_SHARED_VIEWS]; /* with other processes */
    struct chunk chunks[MOST_CHUNKS];
};

static struct chunk *find_chunk(struct emulation *em, guest_addr address, bool is_code)
{
    const guest_addr start = address - address % CHUNK_BYTES;
    const struct thread *t = em->thread;
    for (size_t i = em->chunk_count; i-- > 0;) {
        if (em->chunks[i].key == start + is_code)
            return &em->chunks[i];
    }
    em->computes |= em->chunk_count == MOST_CHUNKS;
    if (em->computes)
        return NULL;
    struct chunk *chunk = &em->chunks[em->chunk_count++];
    chunk->key = start + is_code;
    chunk->is_shared = false;
    memset(chunk->is_loaded, false, sizeof chunk->is_loaded);
    for (size_t i = 0; i < em->shared_count; i++)
        chunk->is_shared |= range_contains(em->shared[i], start);
    /* Unlike /proc/PID/mem, process_vm_readv never makes a stack grow. */
    const ssize_t size =
        is_code ? (ssize_t)patches_read_original(process_patches(t->process), &t->tracee, start,
                                                 chunk->bytes, sizeof chunk->bytes)
                : process_vm_readv(t->tracee.pid, &(struct iovec){chunk->bytes, CHUNK_BYTES}, 1,
                                   &(struct iovec){(void *)start, CHUNK_BYTES}, 1, 0);
    chunk->size = (size_t)MAX(size, 0);
    return chunk;
}

static bool is_leap(uint64_t before, uint64_t after)
{
    return (uint32_t)(after - before + LONGEST_STRIDE) > 2 * LONGEST_STRIDE;
}

/* Returns false if there are too many. */
static bool note_change(struct traffic *traffic, guest_addr address, uint64_t old, uint64_t new)
{
    for (struct change *each = traffic->changes; each < traffic->changes + traffic->change_count;
         each++) {
        if (each->address == address) {
            each->is_undone |= new == each->first_value;
            each->strides += !is_leap(old, new);
            each->leaps += is_leap(old, new);
            return true;
        }
    }
    if (traffic->change_count == MOST_CHANGES)
        return false;
    traffic->changes[traffic->change_count++] = (struct change){address, .first_value = old};
    return true;
}

static size_t count_tallies(const struct traffic *traffic)
{
    size_t count = 0;
    for (size_t i = 0; i < traffic->change_count; i++)
        count += !traffic->changes[i].is_undone;
    return count;
}

static bool access_memory(struct evaluation *e, guest_addr address, unsigned size, uint64_t *value,
                          bool writes)
{
    struct emulation *em = CONTAINER_OF(e, struct emulation, evaluation);
    struct traffic *traffic = &em->traffic;
    struct chunk *chunk = find_chunk(em, address, false);
    if (chunk == NULL || address % CHUNK_BYTES + size > chunk->size)
        return false;
    uint8_t *bytes = chunk->bytes + address % CHUNK_BYTES;
    const guest_addr top = e->registers.gpr[RSP] - RED_ZONE_BYTES;
    const bool is_in_frame = address >= top && address < MAX(top, em->stack) + FRAME_BYTES;
    if (!writes) {
        *value = 0;
        memcpy(value, bytes, size);
        traffic->loads |= !is_in_frame;
        traffic->new_loads += !is_in_frame && !chunk->is_loaded[address % CHUNK_BYTES];
        chunk->is_loaded[address % CHUNK_BYTES] = true;
        traffic->last_shared_load = chunk->is_shared ? address : traffic->last_shared_load;
    } else if (memcmp(bytes, value, size) == 0) {
        traffic->rewrites |= !is_in_frame && strstr(em->last.mnemonic, "xchg") == NULL;
    } else {
        uint64_t old = 0, new = 0;
        memcpy(&old, bytes, size);
        memcpy(&new, value, size);
        memcpy(bytes, value, size);
        traffic->changes_shared |= chunk->is_shared;
        traffic->changes_frame |= is_in_frame && address >= em->stack - RED_ZONE_BYTES;
        traffic->changes_outer_frame |= is_in_frame && address >= em->stack;
        if (!is_in_frame)
            em->computes |= !note_change(traffic, address, old, new);
    }
    return !em->computes;
}

static struct emulation *begin(const struct thread *t)
{
    static struct emulation em;
    memset(&em, 0, offsetof(struct emulation, shared));
    em.evaluation =
        (struct evaluation){tracee_convert_registers(&t->tracee.regs), .access = access_memory};
    em.thread = t;
    em.stack = t->tracee.regs.rsp;
    const struct process *p = t->process;
    EACH_NODE (view, p->memory_group->process_count > 1 || process_runs_alone(p)
                         ? p->mappings.views.list
                         : NULL) {
        if (view->shared && em.shared_count < MOST_SHARED_VIEWS)
            em.shared[em.shared_count++] = view->range;
    }
    return &em;
}

/* Compilers clear and copy small structs through vector registers. That is no sign of work, and
 * what it moves seldom decides a wait. */
static bool only_moves_vectors(const struct instruction *instruction)
{
    static const char *const names[] = {"movups",  "movaps", "movdqu",  "movdqa",  "movq",
                                        "pxor",    "xorps",  "vmovups", "vmovaps", "vmovdqu",
                                        "vmovdqa", "vmovq",  "vpxor",   "vxorps",  "punpcklqdq",
                                        "movhps",  NULL};
    return g_strv_contains(names, instruction->mnemonic) ||
           strcmp(instruction->category, "PREFETCH") == 0;
}

/* No wait has arithmetic on vectors or floats, or a `rep`; but one may have any other instruction.
 */
static bool is_heavy(const struct instruction *instruction)
{
    return instruction->repeat != REPEAT_NONE || g_str_has_prefix(instruction->extension, "SSE") ||
           g_str_has_prefix(instruction->extension, "AVX") ||
           g_str_has_prefix(instruction->extension, "FMA") ||
           strcmp(instruction->extension, "X87") == 0;
}

static bool is_yield(const struct emulation *em)
{
    return em->last.flow == FLOW_SYSCALL && em->evaluation.registers.gpr[RAX] == SYS_sched_yield;
}

static bool step(struct emulation *em)
{
    struct registers *registers = &em->evaluation.registers;
    struct instruction *next = &em->last;
    const guest_addr pc = registers->pc, offset = pc % CHUNK_BYTES;
    const struct chunk *code = find_chunk(em, pc, true);
    next->flow = FLOW_NEXT;
    if (code == NULL || offset >= code->size ||
        !instruction_recall(next, pc, code->bytes + offset,
                            MIN(code->size - offset, INSTRUCTION_MAX_BYTES), &(uint64_t){0}))
        return false;
    em->steps++;
    if (next->flow == FLOW_TIMESTAMP) {
        const uint64_t ticks = self_traps_note_timestamp(0);
        registers->gpr[RAX] = (uint32_t)ticks;
        registers->gpr[RDX] = ticks >> 32;
    } else if (instruction_evaluate(next, &em->evaluation)) {
        return true;
    } else if (next->flow != FLOW_NEXT || !only_moves_vectors(next)) {
        em->computes |= is_heavy(next);
        return false;
    }
    registers->pc = instruction_end(next);
    return true;
}

static unsigned count_changes(const struct registers *before, const struct registers *after)
{
    unsigned count = 0;
    for (size_t i = 0; i < GPR_COUNT; i++)
        count += before->gpr[i] != after->gpr[i];
    return count;
}

static bool has_changed_preserved(const struct registers *before, const struct registers *after)
{
    static const uint8_t preserved[] = {RBX, RBP, R12, R13, R14, R15};
    for (size_t i = 0; i < COUNT_OF(preserved); i++) {
        if (before->gpr[preserved[i]] != after->gpr[preserved[i]])
            return true;
    }
    return false;
}

/* Another process cannot see the counters of a loop that waits for it. */
static enum prospect judge(const struct traffic *traffic, unsigned changed_registers,
                           bool watches_shared_memory)
{
    const size_t tallies = count_tallies(traffic);
    if (tallies > MOST_TALLIES || (watches_shared_memory && traffic->changes_shared))
        return PROSPECT_WORKS;
    if (tallies > 0 && !watches_shared_memory)
        return PROSPECT_TALLIES;
    return tallies > 0 || traffic->changes_frame || changed_registers > 0 ? PROSPECT_SPINS
                                                                          : PROSPECT_REPEATS;
}

static bool has_passed_site(const struct emulation *em)
{
    const struct instruction *last = &em->last;
    if (instruction_is_pause(last))
        return true;
    if (!instruction_is_direct(last) || em->evaluation.registers.pc > last->pc)
        return false;
    if (em->thread->process->mode == MODE_DIRECT) /* its lane has the sites */
        return em->evaluation.registers.pc == em->thread->tracee.regs.rip;
    const struct patch *patch = patches_find(process_patches(em->thread->process), last->pc);
    return patch != NULL && patch->kind == PATCH_SPIN;
}

struct dry_run dry_run_pass(const struct thread *t, bool watches_shared_memory)
{
    struct emulation *em = begin(t);
    const struct registers start = em->evaluation.registers;
    bool is_round = false;
    while (!is_round && em->steps < MOST_STEPS && step(em))
        is_round = has_passed_site(em);
    if (!is_round && !is_yield(em))
        return (struct dry_run){.prospect = em->computes || em->steps == MOST_STEPS
                                                ? PROSPECT_WORKS
                                                : PROSPECT_UNKNOWN};
    const unsigned changed = count_changes(&start, &em->evaluation.registers);
    return (struct dry_run){judge(&em->traffic, changed, watches_shared_memory),
                            em->last.pc,
                            (uint16_t)em->steps,
                            watches_shared_memory,
                            .last_pc = em->last.pc,
                            .moves_on = has_changed_preserved(&start, &em->evaluation.registers)};
}

static bool has_leapt(const struct registers *before, const struct registers *after)
{
    for (size_t i = 0; i < GPR_COUNT; i++) {
        if (is_leap(before->gpr[i], after->gpr[i]))
            return true;
    }
    return false;
}

static void note_pass(struct loop *loops, const struct emulation *em)
{
    const struct registers *now = &em->evaluation.registers;
    struct loop *loop = loops;
    while (loop < loops + MOST_LOOPS && loop->site != 0 &&
           (loop->site != em->last.pc || loop->registers.gpr[RSP] != now->gpr[RSP]))
        loop++;
    if (loop < loops + MOST_LOOPS)
        *loop = (struct loop){
            .site = em->last.pc,
            .is_pause = instruction_is_pause(&em->last),
            .passes = loop->passes + 1,
            .last_step = em->steps,
            .length = em->steps - loop->last_step,
            .changed_registers = count_changes(&loop->registers, now),
            .leaps = loop->leaps + (loop->passes > 0 && has_leapt(&loop->registers, now)),
            .keeps_count = loop->keeps_count ||
                           (loop->passes > 0 && has_changed_preserved(&loop->registers, now)),
            .registers = *now,
        };
}

/* A `pause` is surest. Otherwise the outermost loop's branch is taken only while the thread waits,
 * whereas the functions that it calls also serve other ends. */
static bool is_better_site(const struct loop *loop, const struct loop *other)
{
    if (loop->is_pause != other->is_pause)
        return loop->is_pause;
    const guest_addr frame = loop->registers.gpr[RSP], others = other->registers.gpr[RSP];
    return frame != others ? frame > others : loop->passes < other->passes;
}

static const struct loop *choose_loop(const struct loop *loops)
{
    const struct loop *best = NULL;
    for (const struct loop *loop = loops; loop < loops + MOST_LOOPS; loop++) {
        if (loop->passes >= 2 && (best == NULL || is_better_site(loop, best)))
            best = loop;
    }
    return best;
}

/* Work may store nothing for long, as a checksum does. But it reads on, or mixes its registers in
 * every pass. A loop that pauses may well draw its delays at random. */
static bool makes_headway(const struct loop *loop, const struct traffic *traffic)
{
    return !loop->is_pause && (traffic->new_loads > MAX(MOST_NEW_LOADS, loop->passes / 2) ||
                               (loop->leaps > MOST_TALLIES && loop->leaps >= loop->passes * 3 / 4));
}

static bool draws_without_counting(const struct traffic *traffic, unsigned passes)
{
    bool draws = false;
    for (size_t i = 0; i < traffic->change_count; i++) {
        const struct change *each = &traffic->changes[i];
        if (!each->is_undone && each->strides + 2 >= passes && each->strides > each->leaps)
            return false;
        draws |= each->leaps > each->strides;
    }
    return draws;
}

/* A thread that looks for work to steal draws its victims at random, in functions that its loop
 * calls. So it reads here and there, and changes a seed; but it keeps no count of its passes. */
static const struct loop *find_search(const struct loop *loops, const struct emulation *em)
{
    const struct loop *found = NULL;
    if (em->traffic.changes_outer_frame || !em->traffic.calls ||
        process_patches(em->thread->process)->false_searches >= MOST_FALSE_SEARCHES)
        return NULL;
    for (const struct loop *loop = loops; loop < loops + MOST_LOOPS; loop++) {
        if (loop->passes < 2 || loop->is_pause || loop->registers.gpr[RSP] != em->stack)
            continue;
        if (loop->keeps_count)
            return NULL;
        found = found == NULL || is_better_site(loop, found) ? loop : found;
    }
    return found != NULL && draws_without_counting(&em->traffic, found->passes) ? found : NULL;
}

/* The first third is a run-up, in which the thread may finish what it has begun. */
static struct dry_run find_loop(struct emulation *em)
{
    struct loop loops[MOST_LOOPS] = {0};
    size_t chunks_after_run_up = 0;
    while (em->steps < MOST_STEPS) {
        if (!step(em))
            return (struct dry_run){.prospect = em->computes ? PROSPECT_WORKS : PROSPECT_UNKNOWN};
        em->traffic.calls |= em->last.flow == FLOW_CALL || em->last.flow == FLOW_CALL_INDIRECT;
        if (em->steps <= MOST_STEPS / 3) {
            chunks_after_run_up = em->chunk_count;
            em->stack = MAX(em->stack, em->evaluation.registers.gpr[RSP]);
            em->traffic = (struct traffic){0};
        } else if (instruction_is_pause(&em->last) ||
                   ((em->last.flow == FLOW_BRANCH || em->last.flow == FLOW_JUMP) &&
                    em->evaluation.registers.pc <= em->last.pc)) {
            note_pass(loops, em);
        }
    }
    const struct loop *search = find_search(loops, em), *loop = choose_loop(loops);
    if (search != NULL)
        return (struct dry_run){PROSPECT_TALLIES, search->site, (uint16_t)search->length,
                                .searches = true};
    if (loop == NULL || em->chunk_count > chunks_after_run_up + MOST_TALLIES ||
        makes_headway(loop, &em->traffic))
        return (struct dry_run){.prospect = PROSPECT_WORKS};
    const struct traffic *traffic = &em->traffic;
    const bool watches_shared = traffic->last_shared_load != 0 && !loop->is_pause;
    const enum prospect prospect = judge(traffic, loop->changed_registers, watches_shared);
    const bool is_plain_wait = loop->length <= LONGEST_PLAIN_WAIT && loop->changed_registers <= 1 &&
                               !traffic->rewrites &&
                               (traffic->loads || prospect == PROSPECT_REPEATS);
    /* A library's calls leave litter in the registers; a sum in a loop of its own is work. */
    const bool polls = watches_shared && (traffic->calls || loop->changed_registers <= 1);
    const bool is_wait = loop->is_pause ? prospect != PROSPECT_WORKS
                                        : prospect >= PROSPECT_SPINS && (polls || is_plain_wait);
    return (struct dry_run){prospect, is_wait ? loop->site : 0, (uint16_t)loop->length,
                            .watches_shared_memory = watches_shared};
}

struct dry_run dry_run_find_loop(const struct thread *t)
{
    struct emulation *em = begin(t);
    struct dry_run loop = find_loop(em);
    loop.last_pc = em->last.pc;
    loop.polled = em->traffic.last_shared_load;
    return loop;
}
