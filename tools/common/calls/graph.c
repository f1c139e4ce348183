#include "graph.h"

#include <sys/param.h>

struct calls_settings calls_settings;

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
