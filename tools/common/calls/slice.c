/* What happens to a slice's calls other than by its instructions: its start and its end, switches
 * of threads, signals, and gaps between windows. */
#include "../allocate.h"
#include "history.h"
#include "local.h"
#include "passages.h"
#include "sites.h"
#include "totals.h"

#include <sys/syscall.h>

enum {
    FRAMES_FOUND_MAX = 1024,
};

struct calls_options calls_options;

/* A thread's stack is unwound when it first runs in a stretch: a part, up to a gap. */
static struct {
    bool is_in_slice, is_known;
    uint64_t running, stretch;
    uint64_t *unwound_in;
    size_t room;
} threads;

void calls_charge(size_t column)
{
    struct stack *s = threads.is_in_slice ? &local.stack : history_charged_stack();
    if (s == NULL)
        return;
    column = calls_swap_column(column);
    stack_add(s, column, 1);
    if (s->paths != NULL && column == calls_settings.folded_column)
        s->paths->list[s->path].cost++;
}

static uint64_t read_register(sdbi_reg reg)
{
    uint64_t value;
    sdbi_context_read(sdbi_current_context(), reg, &value, sizeof value);
    return value;
}

/* Whether the code there makes an rt_sigreturn, as it does at a signal handler's return address. */
static bool is_restorer(uint64_t address)
{
    static const uint8_t restorer[] = {0x48, 0xc7, 0xc0, SYS_rt_sigreturn, 0, 0, 0, 0x0f, 0x05};
    static const uint8_t short_restorer[] = {0xb8, SYS_rt_sigreturn, 0, 0, 0, 0x0f, 0x05};
    uint8_t code[sizeof restorer] = {0};
    sdbi_read(address, code, sizeof code);
    return memcmp(code, restorer, sizeof restorer) == 0 ||
           memcmp(code, short_restorer, sizeof short_restorer) == 0;
}

/* A handler has its context just above its return address. */
static void log_handler(struct note note, struct node *function)
{
    const struct interruption interruption = sites_read_interruption(note.a + sizeof(uint64_t));
    note.number = notes_name_edge(sites_find_edge(NULL, function));
    notes_write(note, &interruption, sizeof interruption);
}

/* The reduce takes them only for a thread whose stack it does not know. */
static void log_frames_found(void)
{
    static sdbi_frame frames[FRAMES_FOUND_MAX];
    const size_t count = sdbi_call_stack(sdbi_current_context(), frames, FRAMES_FOUND_MAX);
    struct node *site = NULL;
    for (size_t i = count; i-- > 0;) {
        const bool is_last = i + 1 == count, is_in_call = i > 0 && !is_restorer(frames[i - 1].pc);
        if (i > 0 && !is_last && is_restorer(frames[i].pc))
            continue;
        struct node *line = sites_find_line(frames[i].pc - is_in_call);
        struct note note = {NOTE_FOUND, .a = frames[i].return_slot, .c = count - 1 - i};
        if (is_last)
            note.a = i > 0 ? frames[i - 1].return_slot + sizeof(uint64_t) : read_register(SDBI_RSP);
        else
            note.b = frames[i + 1].pc;
        if (is_restorer(note.b)) {
            log_handler(note, line->function);
        } else {
            note.number = notes_name_edge(sites_find_edge(site, line->function));
            notes_write(note, NULL, 0);
        }
        site = line;
    }
}

/* The kernel starts a program at its dynamic linker's entry, or else at its own. */
static bool is_at_program_start(uint64_t pc)
{
    const sdbi_image *image = sdbi_image_at(pc);
    return image != NULL && sdbi_image_header(image).entry == pc &&
           sdbi_image_header(image).interpreter == NULL;
}

/* At a handler's first instruction, its return address; or else 0. */
static uint64_t find_handler_return(void)
{
    const uint64_t slot = read_register(SDBI_RSP);
    uint64_t address = 0;
    if (read_register(SDBI_RDX) != slot + sizeof address || read_register(SDBI_RAX) != 0)
        return 0;
    sdbi_read(slot, &address, sizeof address);
    return is_restorer(address) ? address : 0;
}

void calls_thread_resume(const sdbi_resumption *since)
{
    const uint64_t thread = sdbi_thread_id(), pc = read_register(SDBI_RIP),
                   handler_return = find_handler_return();
    if (since->has_new_code)
        sites_forget_destinations();
    const bool has_gap = since->has_gap || (since->has_new_code && is_at_program_start(pc));
    if (threads.is_known && thread == threads.running && !has_gap && !since->has_fault &&
        handler_return == 0)
        return;
    if (since->has_fault) {
        sdbi_deliver_counts();
        passages_read_counts();
    } else {
        sdbi_deliver_records();
        passages_read_meters();
    }
    local_hand_over();
    if (has_gap)
        notes_write((struct note){.kind = NOTE_GAP}, NULL, 0);
    notes_write((struct note){NOTE_THREAD, .a = threads.running = thread}, NULL, 0);
    threads.is_known = true;
    threads.stretch += has_gap;
    threads.unwound_in =
        grow_array(threads.unwound_in, &threads.room, thread, sizeof *threads.unwound_in);
    if (threads.unwound_in[thread] != threads.stretch)
        log_frames_found();
    threads.unwound_in[thread] = threads.stretch;
    if (handler_return != 0)
        log_handler((struct note){NOTE_SIGNAL, .a = read_register(SDBI_RSP), handler_return},
                    sites_find_line(pc)->function);
}

void calls_setup(struct calls_settings settings)
{
    calls_take_settings(settings);
    passages_setup();
    totals_setup();
}

void calls_slice_begin(void)
{
    threads.is_in_slice = true;
    threads.is_known = false;
    threads.stretch++;
    notes_begin();
    passages_begin();
    local_reset();
}

void calls_slice_end(void)
{
    passages_read_counts();
    local_hand_over();
    notes_flush();
    threads.is_in_slice = false;
}
