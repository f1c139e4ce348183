/* For the tools that list a table's rows in an order of their own. */
#ifndef COMMON_ROWS_H
#define COMMON_ROWS_H

#include <string.h>
#include <superdbi.h>

static inline size_t count_rows(const sdbi_table *table)
{
    size_t count = 0;
    for (const sdbi_row *row = NULL; (row = sdbi_table_next(table, row)) != NULL;)
        count++;
    return count;
}

static inline int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* The number that ends a row's key, after its last text; or `otherwise` if the key ends there. */
static inline uint64_t number_after(const sdbi_row *row, const char *text, uint64_t otherwise)
{
    const char *after = strchr(text, '\0') + 1;
    if (after + sizeof otherwise <= (const char *)row->key + row->key_size)
        memcpy(&otherwise, after, sizeof otherwise);
    return otherwise;
}

#endif
