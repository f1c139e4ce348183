/* A site's code is changed once, to a jump through a slot. All else is a new chain of stages and
 * one store to that slot:
 *
 *     entry -> slot -> calls before -> calls after -> replacements, the newest first -> original
 *
 * An IFUNC's site changes no code of the function. Its resolver is replaced, and chooses the slot.
 */
#include "probes/code/sites.h"

#include "probes/code/displace.h"
#include "probes/code/stages.h"
#include "tools/sdk/tool.h"

#include <search.h>

#define IFUNC_KEY ((uint64_t)1 << 63)

struct site {
    uint64_t key;
    struct stage_site facts;
    struct range moved;
    guest_addr entry; /* the stage of the slot */
    uint64_t *slot;
    guest_addr original;
    guest_addr
        replaced; /* what a further replacement, or the stage of the calls after, would call */
    bool is_replaced;
    UT_array before, after;

    /* For an IFUNC. */
    guest_addr resolver;
    uint64_t *chosen;

    UT_hash_handle hh;
};

static uint64_t make_key(const struct probe_place *place)
{
    return place->address | (place->kind == PROBE_AT_IFUNC ? IFUNC_KEY : 0);
}

static struct site *find_site(const struct sites *sites, const struct probe_place *place)
{
    uint64_t key = make_key(place);
    struct site *site;
    HASH_FIND(hh, sites->table, &key, sizeof key, site);
    return site;
}

bool sites_include(const struct sites *sites, const struct probe_place *place)
{
    return find_site(sites, place) != NULL;
}

/* The place of the code that gets the jump. */
static struct probe_place find_patched(const struct probe_place *place)
{
    struct probe_place patched = *place;
    patched.kind = place->kind == PROBE_AT_IFUNC ? PROBE_AT_FUNCTION : place->kind;
    return patched;
}

static bool is_named(const struct sites *sites, guest_addr address, const char *const *names)
{
    const struct symbol *function = code_find_function(&sites->code, address);
    while (function != NULL && *names != NULL && strcmp(function->name, *names) != 0)
        names++;
    return function != NULL && *names != NULL &&
           function->address + sites->code.image->bias == address;
}

/* These return twice, or are entered by no call. */
static bool returns_oddly(const struct sites *sites, guest_addr address)
{
    static const char *const names[] = {"setjmp",
                                        "_setjmp",
                                        "__sigsetjmp",
                                        "vfork",
                                        "getcontext",
                                        "_start",
                                        "__restore_rt",
                                        "__start_context",
                                        "_dl_runtime_resolve_xsavec",
                                        "_dl_runtime_resolve_xsave",
                                        "_dl_runtime_resolve_fxsave",
                                        NULL};
    return is_named(sites, address, names);
}

/* These would take a call from the tool or from a frame for one in the tool's namespace. */
static bool goes_by_caller(const struct sites *sites, guest_addr address)
{
    static const char *const names[] = {"dlopen", "dlmopen",         "dlsym",
                                        "dlvsym", "dl_iterate_phdr", NULL};
    return is_named(sites, address, names);
}

/* Those that overlap count as equal. */
static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    return (a->start >= b->end) - (b->start >= a->end);
}

const char *sites_check(struct sites *sites, const struct probe_place *place, enum probe_role role)
{
    const struct symbol *function = code_find_function(&sites->code, place->address);
    if (place->kind != PROBE_AT_INSTRUCTION && function != NULL &&
        (function->is_cold || (function->is_local_label &&
                               function->address + sites->code.image->bias == place->address)))
        return "it is a part of another function";
    if (role != PROBE_BEFORE && returns_oddly(sites, place->address))
        return "it does not return as functions do, and so takes only calls before it";
    struct probe_place patched = find_patched(place);
    const struct site *known = find_site(sites, &patched);
    if (known != NULL)
        return known->facts.is_instruction && role != PROBE_BEFORE
                   ? "its first instruction has a probe of its own"
                   : NULL;
    struct range moved;
    const char *obstacle = displace_plan(&sites->code, &patched, &moved);
    if (obstacle == NULL && tfind(&moved, &sites->moved, compare_ranges) != NULL)
        return "another probe has moved its code";
    return obstacle;
}

static struct site *make_site(struct sites *sites, const struct probe_place *place,
                              guest_addr original)
{
    struct site *site = tool_allocate(sizeof *site);
    site->key = make_key(place);
    site->facts =
        (struct stage_site){&sites->areas, place->address, convention_find(&sites->code, place),
                            place->kind == PROBE_AT_INSTRUCTION};
    site->original = site->replaced = original;
    site->entry = stage_of_slot(&sites->areas, original, &site->slot);
    site->before.icd.sz = site->after.icd.sz = sizeof(struct probe_call);
    HASH_ADD(hh, sites->table, key, sizeof site->key, site);
    return site;
}

static struct site *take_code_site(struct sites *sites, const struct probe_place *place)
{
    struct site *site = find_site(sites, place);
    if (site != NULL)
        return site;
    struct range moved;
    displace_plan(&sites->code, place, &moved);
    site = make_site(sites, place, displace_copy(&sites->code, &sites->areas, moved));
    site->moved = moved;
    tsearch(&site->moved, &sites->moved, compare_ranges);
    if (goes_by_caller(sites, place->address))
        site->replaced = stage_of_no_caller(&sites->areas, site->original);
    patch_jump(place->address, site->entry, code_find_protection(&sites->code, place->address));
    return site;
}

static void link_stages(struct site *site)
{
    bool is_wrapped = utarray_len(&site->after) > 0 || site->is_replaced;
    guest_addr first = is_wrapped ? site->replaced : site->original;
    first =
        stage_of_calls(&site->facts, utarray_front(&site->after), utarray_len(&site->after), first);
    first = stage_of_calls(&site->facts, utarray_front(&site->before), utarray_len(&site->before),
                           first);
    __atomic_store_n(site->slot, first, __ATOMIC_RELEASE);
}

static void add_call(struct site *site, const struct probe_call *call)
{
    if (call->role == PROBE_BEFORE || call->role == PROBE_AFTER) {
        UT_array *calls = call->role == PROBE_BEFORE ? &site->before : &site->after;
        unsigned index = 0;
        UT_FOREACH (const struct probe_call, each, calls)
            index += each->order <= call->order;
        utarray_insert(calls, call, index);
    } else {
        site->replaced = stage_of_calls(&site->facts, call, 1, 0);
        site->is_replaced = true;
    }
    link_stages(site);
}

static guest_addr resolve(const struct site *site)
{
    __atomic_store_n(site->chosen, ((guest_addr(*)(void))site->resolver)(), __ATOMIC_RELEASE);
    return site->entry;
}

static struct site *make_ifunc_site(struct sites *sites, const struct probe_place *place)
{
    struct probe_place patched = find_patched(place);
    struct site *resolver = take_code_site(sites, &patched);
    uint64_t *chosen;
    struct site *site = make_site(sites, place, stage_of_slot(&sites->areas, 0, &chosen));
    site->chosen = chosen;
    site->resolver = resolver->replaced;
    struct probe_call call = {.role = PROBE_BEFORE,
                              .routine = (guest_addr)resolve,
                              .count = 1,
                              .values = {{PROBE_CONSTANT, (uint64_t)site}}};
    /* The tool may call the original before the program has had it resolved. */
    *chosen = stage_of_calls(&site->facts, &call, 1, site->original);
    call.role = PROBE_IN_PLACE;
    add_call(resolver, &call);
    return site;
}

static struct site *take_site(struct sites *sites, const struct probe_place *place)
{
    if (place->kind != PROBE_AT_IFUNC)
        return take_code_site(sites, place);
    struct site *site = find_site(sites, place);
    return site != NULL ? site : make_ifunc_site(sites, place);
}

guest_addr sites_original(struct sites *sites, const struct probe_place *place)
{
    return take_site(sites, place)->replaced;
}

void sites_add(struct sites *sites, const struct probe_place *place, const struct probe_call *call)
{
    add_call(take_site(sites, place), call);
}

void sites_settle(struct sites *sites)
{
    for (struct site *site = sites->table; site != NULL; site = site->hh.next) {
        site->original = site->replaced = *site->slot;
        utarray_clear(&site->before);
        utarray_clear(&site->after);
    }
}

void sites_lift(struct sites *sites)
{
    for (const struct site *site = sites->table; site != NULL; site = site->hh.next)
        __atomic_store_n(site->slot, site->original, __ATOMIC_RELEASE);
}

static void free_site(struct site *site)
{
    utarray_done(&site->before);
    utarray_done(&site->after);
    free(site);
}

static void keep_range(void *range)
{
    (void)range;
}

void sites_release(struct sites *sites)
{
    tdestroy(sites->moved, keep_range);
    sites->moved = NULL;
    HASH_RELEASE_ALL(sites->table, free_site);
    areas_release(&sites->areas);
    code_release(&sites->code);
}
