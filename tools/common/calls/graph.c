#include "graph.h"

#include "sites.h"

#include <sys/param.h>

struct calls_settings calls_settings;
static size_t first_added, added_count;

uint64_t *calls_add_meters(size_t first, size_t count)
{
    first_added = first;
    added_count = count;
    return &site_meters[METERS_WITH_ACCESSES];
}

size_t calls_swap_column(size_t column)
{
    if (column - first_added < added_count)
        return column - first_added + METERS_WITH_ACCESSES;
    return column - METERS_WITH_ACCESSES < added_count ? column - METERS_WITH_ACCESSES + first_added
                                                       : column;
}

void calls_take_settings(struct calls_settings given)
{
    calls_settings = given;
    calls_settings.meters += added_count;
    calls_settings.folded_column = calls_swap_column(given.folded_column);
}

struct graph graph_make(struct costs *(*find_costs)(const struct node *, const struct node *))
{
    return (struct graph){
        sdbi_total_table(howmany(sizeof(struct node), sizeof(uint64_t)), SDBI_SUM),
        sdbi_total_table(howmany(sizeof(struct edge), sizeof(uint64_t)), SDBI_SUM), find_costs};
}

static struct node *find_node(struct graph *graph, const struct place *place)
{
    const sdbi_row *row = places_find_row(graph->nodes, place);
    struct node *node = (struct node *)row->columns;
    if (node->row == NULL)
        *node = (struct node){row, .number = (uint32_t)row->number};
    return node;
}

struct node *graph_node(struct graph *graph, const struct place *place)
{
    struct node *node = find_node(graph, place);
    if (node->function == NULL) {
        const struct place function = places_function_of(*place);
        node->function = find_node(graph, &function);
        node->function->function = node->function;
    }
    return node;
}

struct edge *graph_edge(struct graph *graph, struct node *site, struct node *callee)
{
    const struct node *const key[] = {site, callee};
    const sdbi_row *row = sdbi_table_row(graph->edges, key, sizeof key);
    struct edge *edge = (struct edge *)row->columns;
    if (edge->callee == NULL)
        *edge =
            (struct edge){callee, graph->find_costs(site, callee), site, (uint32_t)row->number, 0};
    return edge;
}
