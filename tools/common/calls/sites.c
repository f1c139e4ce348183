#include "sites.h"

#include "../allocate.h"

#include <sys/syscall.h>

#define RESOLVER "_dl_runtime_resolve"

struct site *sites;
uint64_t site_meters[METERS_MAX];
sdbi_buffer *site_passages;
struct destination site_destinations[1 << DESTINATION_BITS];
uint64_t site_generation = 1;

static size_t site_room;
static struct graph graph;
static sdbi_table *site_numbers, *targets;

/* What `targets` holds for an address. */
struct target {
    uint64_t generation;
    enum arrival arrival;
    struct node *function;
};

static uint64_t *make_costs(const struct node *site, const struct node *callee)
{
    (void)site, (void)callee;
    return allocate(calls_settings.columns + 1, sizeof(uint64_t));
}

static void ensure_tables(void)
{
    if (targets != NULL)
        return;
    graph = graph_make(make_costs);
    site_numbers = sdbi_total_table(1, SDBI_SUM);
    targets = sdbi_total_table(sizeof(struct target) / sizeof(uint64_t), SDBI_SUM);
}

struct edge *sites_find_edge(struct node *site, struct node *callee)
{
    return graph_edge(&graph, site, callee);
}

struct node *sites_find_line(uint64_t address)
{
    ensure_tables();
    const struct place place = places_at(address);
    return graph_node(&graph, &place);
}

void sites_forget_destinations(void)
{
    site_generation++;
}

static enum arrival find_arrival(uint64_t address)
{
    const sdbi_image *image = sdbi_image_at(address);
    if (image != NULL && sdbi_image_is_main(image) && sdbi_image_header(image).entry == address)
        return ARRIVAL_AT_PROGRAM;
    return places_function_start(address) == address ? ARRIVAL_AT_ENTRY : ARRIVAL_IN_MIDDLE;
}

const struct destination *sites_look_up(struct node *site, uint64_t address)
{
    ensure_tables();
    struct target *target =
        (struct target *)sdbi_table_row(targets, &address, sizeof address)->columns;
    if (target->generation != site_generation)
        *target = (struct target){site_generation, find_arrival(address),
                                  sites_find_line(address)->function};
    struct destination *found = sites_slot_for(site, address);
    *found = (struct destination){
        site, address, site_generation, sites_find_edge(site, target->function),
        site != NULL && target->function == site->function ? ARRIVAL_NONE : target->arrival};
    return found;
}

/* The function that holds an address; with a size of 0 if that is not known. */
static sdbi_code find_function(uint64_t address)
{
    sdbi_image *image = sdbi_image_at(address);
    sdbi_code function;
    return image != NULL && sdbi_image_code(image, address, &function) ? function
                                                                       : (sdbi_code){.name = ""};
}

/* Code that stands between a caller and its callee: the PLT, and the resolver behind that. */
static bool is_in_stub(uint64_t address)
{
    const sdbi_code function = find_function(address);
    return function.is_stub || strncmp(function.name, RESOLVER, strlen(RESOLVER)) == 0;
}

static bool leaves_function(uint64_t address, uint64_t target)
{
    return sdbi_image_at(address) != sdbi_image_at(target) ||
           places_function_start(address) != places_function_start(target);
}

/* An operand that is read and written counts as one read. */
static enum meter meter_for(sdbi_memory operand)
{
    return operand.reads ? METER_READS : METER_WRITES;
}

/* Gives what the instruction adds to the meters when it completes, but for its elements. */
static void find_work(const sdbi_insn *insn, uint8_t *work)
{
    memset(work, 0, METERS_MAX);
    work[METER_INSTRUCTIONS] = 1;
    for (size_t i = 0; calls_settings.meters > METER_READS && i < sdbi_insn_memory_count(insn); i++)
        work[meter_for(sdbi_insn_memory(insn, i))] += !sdbi_insn_memory(insn, i).by_element;
}

static void measure(const sdbi_insn *insn, sdbi_point point)
{
    uint8_t work[METERS_MAX];
    find_work(insn, work);
    for (size_t i = 0; i < calls_settings.meters; i++) {
        if (work[i] != 0)
            sdbi_add(point, &site_meters[i], sdbi_constant(work[i]));
    }
}

static void measure_elements(sdbi_insn *insn)
{
    for (size_t i = 0; calls_settings.meters > METER_READS && i < sdbi_insn_memory_count(insn);
         i++) {
        const sdbi_memory operand = sdbi_insn_memory(insn, i);
        if (operand.by_element)
            sdbi_add(sdbi_on_access(insn, i), &site_meters[meter_for(operand)], sdbi_constant(1));
    }
}

/* Code is instrumented again and again, so equal sites share a number. */
static uint64_t number_site(const sdbi_insn *insn, enum site_kind kind, bool has_work)
{
    const uint64_t address = sdbi_insn_address(insn);
    struct site site;
    memset(&site, 0, sizeof site);
    site.kind = kind;
    site.node = sites_find_line(address);
    site.is_in_stub = (kind == SITE_JUMP || kind == SITE_LEAP) && is_in_stub(address);
    const uint64_t next = address + sdbi_insn_size(insn);
    if ((kind == SITE_CALL || kind == SITE_INDIRECT_CALL) && !leaves_function(address, next))
        site.return_address = next;
    if (kind == SITE_CALL)
        site.edge = sites_find_edge(site.node, sites_find_line(sdbi_insn_target(insn))->function);
    if (has_work)
        find_work(insn, site.work);
    const uint64_t number = sdbi_table_row(site_numbers, &site, sizeof site)->number;
    sites = grow_array(sites, &site_room, number, sizeof *sites);
    sites[number] = site;
    return number;
}

#define MEMBER(member, value) SDBI_MEMBER(struct passage, member, value)

/* With `has_work`, the record stands for the instruction's own work too. */
static void record(sdbi_insn *insn, sdbi_point point, enum site_kind kind, sdbi_value target,
                   bool has_work)
{
    sdbi_values members = {1, {MEMBER(site, sdbi_constant(number_site(insn, kind, has_work)))}};
    if (calls_settings.has_misses)
        members.list[members.count++] = MEMBER(next_miss, sdbi_next_miss());
    if (kind != SITE_JUMP)
        members.list[members.count++] = MEMBER(stack_pointer, sdbi_register(SDBI_RSP));
    if (kind != SITE_CALL)
        members.list[members.count++] = MEMBER(target, target);
    for (size_t i = 0; i < calls_settings.meters; i++)
        members.list[members.count++] =
            sdbi_member(passage_bytes(i), sizeof(uint64_t), sdbi_variable(&site_meters[i]));
    sdbi_record(point, site_passages, members);
}

static bool is_outside(uint64_t target, uint64_t start, uint64_t size)
{
    return target - start >= size;
}

static bool ends_stack(uint64_t number)
{
    return (uint32_t)number == SYS_rt_sigreturn || (uint32_t)number == SYS_exit;
}

static bool loads_stack_pointer(sdbi_block *block)
{
    static const char *const loads[] = {"mov", "lea", "xchg"};
    sdbi_insn *insn;
    for (size_t i = 0; (insn = sdbi_block_insn(block, i)) != NULL; i++) {
        for (size_t load = 0;
             sdbi_insn_writes(insn) >> SDBI_RSP & 1 && load < sizeof loads / sizeof *loads;
             load++) {
            if (strcmp(sdbi_insn_mnemonic(insn), loads[load]) == 0)
                return true;
        }
    }
    return false;
}

/* Most stay in their function, as a `switch` does, and write nothing. */
static void watch_indirect_jump(sdbi_block *block, sdbi_insn *insn)
{
    const uint64_t address = sdbi_insn_address(insn);
    const sdbi_code function = find_function(address);
    const bool is_leap = loads_stack_pointer(block);
    if (is_leap || function.size == 0 || is_in_stub(address)) {
        record(insn, sdbi_on_taken(insn), is_leap ? SITE_LEAP : SITE_JUMP, sdbi_target(), true);
        return;
    }
    measure(insn, sdbi_insn_memory_count(insn) > 0 ? sdbi_on_taken(insn) : sdbi_before(insn));
    record(insn,
           SDBI_IF(sdbi_on_taken(insn), is_outside, sdbi_target(), sdbi_constant(function.address),
                   sdbi_constant(function.size)),
           SITE_JUMP, sdbi_target(), false);
}

static void watch_transfer(sdbi_block *block, sdbi_insn *insn)
{
    const sdbi_kind kind = sdbi_insn_kind(insn);
    const uint64_t target = sdbi_insn_target(insn);
    if (kind == SDBI_KIND_CALL || kind == SDBI_KIND_RETURN) {
        record(insn, sdbi_on_taken(insn),
               kind == SDBI_KIND_RETURN ? SITE_RETURN
               : target != 0            ? SITE_CALL
                                        : SITE_INDIRECT_CALL,
               sdbi_target(), true);
    } else if (kind == SDBI_KIND_SYSCALL) {
        measure(insn, sdbi_before(insn));
        record(insn, SDBI_IF(sdbi_before(insn), ends_stack, sdbi_register(SDBI_RAX)), SITE_SYSCALL,
               sdbi_register(SDBI_RAX), false);
    } else if (target == 0) {
        watch_indirect_jump(block, insn);
    } else {
        measure(insn, sdbi_before(insn));
        if (leaves_function(sdbi_insn_address(insn), target))
            record(insn, sdbi_on_taken(insn), SITE_JUMP, sdbi_target(), false);
    }
}

/* Assembly may run on into the next function, which is a tail call too. */
static bool falls_through(const sdbi_insn *insn)
{
    const sdbi_kind kind = sdbi_insn_kind(insn);
    const uint64_t next = sdbi_insn_address(insn) + sdbi_insn_size(insn);
    return (kind == SDBI_KIND_PLAIN || kind == SDBI_KIND_BRANCH) &&
           leaves_function(sdbi_insn_address(insn), next);
}

/* An instruction that faults must add nothing, so its work is added before the next one. superdbi
 * joins those additions into one for each meter. */
void calls_instrument(sdbi_block *block)
{
    sdbi_insn *insn;
    for (size_t i = 0; (insn = sdbi_block_insn(block, i)) != NULL; i++) {
        sdbi_insn *next = sdbi_block_insn(block, i + 1);
        const bool is_last = falls_through(insn);
        measure_elements(insn);
        if (sdbi_insn_kind(insn) != SDBI_KIND_PLAIN)
            watch_transfer(block, insn);
        else
            measure(insn, next != NULL && !is_last ? sdbi_before(next) : sdbi_after(insn));
        if (!is_last)
            continue;
        /* A test keeps later accesses from being simulated ahead of the record. */
        const sdbi_value start = sdbi_constant(sdbi_insn_address(insn) + sdbi_insn_size(insn));
        record(insn,
               SDBI_IF(sdbi_after(insn), is_outside, start, sdbi_constant(0), sdbi_constant(0)),
               SITE_JUMP, start, false);
    }
}
