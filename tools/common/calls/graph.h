/* The functions, call sites and calls that a lane or a reduce has met, each with a number. */
#ifndef CALLS_GRAPH_H
#define CALLS_GRAPH_H

#include "calls.h"

/* A place: a function, or the line of a call. */
struct node {
    const sdbi_row *row; /* for places_read */
    struct node *function;
    uint32_t frame; /* of a function: its innermost on the stack in use, or 0 */
    uint32_t number;
    uint64_t logged_in; /* the part whose log defines it */
};

/* What an edge has summed up. */
struct costs {
    uint64_t calls, columns[];
};

/* The calls of one function from one site. */
struct edge {
    struct node *callee;
    struct costs *costs;
    struct node *site; /* NULL if the caller is not known */
    uint32_t number;
    uint64_t logged_in;
};

struct graph {
    sdbi_table *nodes, *edges;
    struct costs *(*find_costs)(const struct node *site, const struct node *callee);
};

/* With the added meters. Here all meters come first, so those have changed places with the columns
 * that were in the way. */
extern struct calls_settings calls_settings;

void calls_take_settings(struct calls_settings given);

/* From the tool's number for a column to the one here, or back. */
size_t calls_swap_column(size_t column);

/* Not for `setup`, whose tables belong to the total. */
struct graph graph_make(struct costs *(*find_costs)(const struct node *, const struct node *));

struct node *graph_node(struct graph *graph, const struct place *place);
struct edge *graph_edge(struct graph *graph, struct node *site, struct node *callee);

static inline size_t costs_bytes(void)
{
    return sizeof(struct costs) + calls_settings.columns * sizeof(uint64_t);
}

#endif
