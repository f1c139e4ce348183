/* What the tool may ask of the library. */
#include "probes/code/displace.h"
#include "probes/process/process.h"

#include <superdbi_main.h>
#include <sys/mman.h>
#include <unistd.h>

static void take_events(const struct probe_events *events)
{
    process.events = *events;
}

static const char *check(const struct probe_place *place, enum probe_role role)
{
    struct sites *sites = loaded_find_sites(place->image);
    if (sites == NULL)
        return "its image is not loaded";
    if (process.is_detached)
        return "the tool has detached";
    if (!place->image->being_announced && !sites_include(sites, place)) {
        if (place->kind == PROBE_AT_IFUNC)
            return "it is an IFUNC, which takes probes only in its image's callback";
        if (!threads_are_alone())
            return "other threads may be running it; probe it in its image's callback";
    }
    return sites_check(sites, place, role);
}

static uint64_t original(const struct probe_place *place)
{
    return sites_original(loaded_find_sites(place->image), place);
}

static void add(const struct probe_place *place, const struct probe_call *call)
{
    sites_add(loaded_find_sites(place->image), place, call);
}

/* A function that is shorter than a jump must be followed by padding. */
static void redirect(uint64_t from, uint64_t to)
{
    struct instruction each;
    bool has_ended = false;
    for (guest_addr at = from; at < from + JUMP_BYTES; at += each.length) {
        if (!instruction_decode(&each, at, (const uint8_t *)at, INSTRUCTION_MAX_BYTES) ||
            (has_ended && !instruction_is_padding(&each)))
            sdbi_refuse("the Pin layer was built with no padding between functions, as by -Os; "
                        "probes need that");
        has_ended |= each.flow == FLOW_RETURN || each.flow == FLOW_JUMP;
    }
    patch_jump(from, to, PROT_READ | PROT_EXEC);
}

SDBI_PUBLIC const struct probe_calls sdbi_probe_calls = {
    take_events, check, original, add, redirect, lock_take, lock_give, life_end,
};

void sdbi_detach(void)
{
    lock_take();
    process.is_detached = true;
    loaded_lift_probes();
    lock_give();
}

sdbi_result sdbi_call_function(uint64_t address, const sdbi_arguments *arguments)
{
    const uint64_t *i = arguments->integers;
    const double *r = arguments->reals;
    struct {
        uint64_t list[SDBI_MAX_ARGUMENTS - 6];
    } words; /* as one argument, they lie on the stack as they would one by one */
    memcpy(&words, i + 6, sizeof words);
    return ((sdbi_result(*)(uint64_t, ...))address)(i[0], i[1], i[2], i[3], i[4], i[5], r[0], r[1],
                                                    r[2], r[3], r[4], r[5], r[6], r[7], words);
}

bool sdbi_is_direct(void)
{
    return true;
}

int sdbi_process_system_id(void)
{
    return getpid();
}

int sdbi_parent_system_id(void)
{
    return getppid();
}

/* The rest have nothing to do or to tell where there are no slices. */

void sdbi_deliver_counts(void)
{
}

bool sdbi_is_careful(void)
{
    return false;
}

bool sdbi_is_attached(void)
{
    return false;
}

bool sdbi_is_debugged(void)
{
    return false;
}
