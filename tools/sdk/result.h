/* The result of the slice in hand: its state, its tables and its data.
 *
 * It travels as one file: the data, the state, the tables, and the data's length in 8 bytes.
 */
#ifndef SDK_RESULT_H
#define SDK_RESULT_H

#include <superdbi.h>

void result_init(size_t state_size);
size_t result_state_size(void);

/* What sdbi_slice_number and sdbi_is_serial give. */
void result_set_slice(uint64_t number, bool is_serial);

/* In a lane. result_pack returns the file's descriptor, which is the caller's. */
void result_reset(void);
int result_pack(void);

/* These call the tool's `reduce`: on a packed result, whose descriptor is then closed, or on the
 * one that this lane has gathered. */
void result_reduce_packed(const struct sdbi_tool *tool, void *total, int fd);
void result_reduce_own(const struct sdbi_tool *tool, void *total);

size_t result_total_size(const struct sdbi_tool *tool);

/* Zeroed, and of that size. */
void *result_make_total(const struct sdbi_tool *tool);

#endif
