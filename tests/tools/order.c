/* Shows whether slices are reduced in order. The program must run code at rising addresses:
 * then no slice's mean address is below that of the one before. */
#include <superdbi.h>

struct slice {
    uint64_t blocks, address_sum;
};

struct total {
    uint64_t slices, rises, falls, last_mean;
};

static void instrument(sdbi_block *block)
{
    sdbi_block_add(block, SDBI_FIELD(struct slice, blocks), 1);
    sdbi_block_add(block, SDBI_FIELD(struct slice, address_sum), sdbi_block_address(block));
}

static void reduce(void *total_bytes, const void *slice_bytes)
{
    struct total *total = total_bytes;
    const struct slice *slice = slice_bytes;
    uint64_t mean = slice->blocks > 0 ? slice->address_sum / slice->blocks : total->last_mean;
    total->slices++;
    total->rises += mean > total->last_mean;
    total->falls += mean < total->last_mean;
    total->last_mean = mean;
}

static void report(const void *total_bytes, sdbi_report *out)
{
    const struct total *total = total_bytes;
    sdbi_report_count(out, "slices", total->slices);
    sdbi_report_count(out, "rises", total->rises);
    sdbi_report_count(out, "falls", total->falls);
}

SDBI_TOOL(.name = "order", .state_size = sizeof(struct slice), .total_size = sizeof(struct total),
          .instrument = instrument, .reduce = reduce, .report = report);
