/* For the tools that list a table's rows in an order of their own. */
#ifndef COMMON_ROWS_H
#define COMMON_ROWS_H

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

#endif
