/* The numbers in a table's row. A cell that holds none, or one that could be read in two ways, ends
 * superdbi. */
#ifndef WINDOWS_TABLE_NUMBERS_H
#define WINDOWS_TABLE_NUMBERS_H

#include "master/windows/table_file.h"

/* As count_parse takes it. */
uint64_t table_read_count(const struct table_file *table, size_t column);

/* 0 or more. It may have a decimal comma, or be a percentage. */
double table_read_fraction(const struct table_file *table, size_t column);

#endif
