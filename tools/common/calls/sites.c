#include "sites.h"

#include "../allocate.h"

#include <ucontext.h>

struct site *sites;
uint64_t site_meters[METERS_MAX], site_counts[METERS_MAX];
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

static struct costs *make_costs(const struct node *site, const struct node *callee)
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
    return places_function_at(address).address == address ? ARRIVAL_AT_ENTRY : ARRIVAL_IN_MIDDLE;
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

struct interruption sites_read_interruption(uint64_t context)
{
    _Static_assert(REG_RIP == REG_RSP + 1, "they lie side by side");
    struct interruption found = {0};
    sdbi_read(context + offsetof(ucontext_t, uc_mcontext.gregs[REG_RSP]), &found, sizeof found);
    return found;
}

uint64_t sites_number(const struct site *site)
{
    const uint64_t number =
        sdbi_table_row(site_numbers, site, offsetof(struct site, target))->number;
    sites = grow_array(sites, &site_room, number, sizeof *sites);
    sites[number] = *site;
    return number * SITE_KINDS + site->kind;
}
