/* An ordinary tool with no reduce: its globals, heap, thread-local data and open file must last
 * the whole run. It logs a line for each block that it is shown. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <superdbi.h>

struct counts {
    uint64_t instructions;
};

struct node {
    struct node *next;
    char padding[20000];
};

static _Thread_local struct node *nodes;
static FILE *log_file;

static void instrument(sdbi_block *block)
{
    if (log_file == NULL)
        log_file = fopen("blocks.log", "w");
    struct node *node = malloc(sizeof *node);
    if (log_file == NULL || node == NULL)
        abort();
    fprintf(log_file, "%016" PRIx64 "\n", sdbi_block_address(block));
    node->next = nodes;
    nodes = node;
    sdbi_block_add(block, SDBI_FIELD(struct counts, instructions), sdbi_block_length(block));
}

static void report(const void *total, sdbi_report *out)
{
    uint64_t blocks = 0;
    for (const struct node *node = nodes; node != NULL; node = node->next)
        blocks++;
    sdbi_report_count(out, "blocks", blocks);
    sdbi_report_count(out, "instructions", ((const struct counts *)total)->instructions);
}

SDBI_TOOL(.name = "serial", .state_size = sizeof(struct counts), .instrument = instrument,
          .report = report);
