/* The parts of the API that need the program's memory or the JIT. They are defined here too, so
 * that a tool linked with `-z now` loads, and so that a call of one is explained. */
#include "tools/sdk/tool.h"

#include <stdlib.h>
#include <superdbi_main.h>

#define LANE_ONLY(function)                                                                  \
    SDBI_PUBLIC void refuse_##function(void) __asm__(#function);                             \
    void refuse_##function(void)                                                             \
    {                                                                                        \
        tool_misuse(#function " works only in a slice, not in setup, reduce or report; put " \
                              "what it gives in the slice's result");                        \
    }

LANE_ONLY(sdbi_add)
LANE_ONLY(sdbi_after)
LANE_ONLY(sdbi_after_step)
LANE_ONLY(sdbi_backtrace)
LANE_ONLY(sdbi_before)
LANE_ONLY(sdbi_before_step)
LANE_ONLY(sdbi_block_add)
LANE_ONLY(sdbi_block_address)
LANE_ONLY(sdbi_block_insn)
LANE_ONLY(sdbi_block_length)
LANE_ONLY(sdbi_block_origin)
LANE_ONLY(sdbi_block_pass_tags)
LANE_ONLY(sdbi_block_peek)
LANE_ONLY(sdbi_block_tag)
LANE_ONLY(sdbi_buffer_waiting)
LANE_ONLY(sdbi_call)
LANE_ONLY(sdbi_call_for)
LANE_ONLY(sdbi_call_function)
LANE_ONLY(sdbi_call_stack)
LANE_ONLY(sdbi_change)
LANE_ONLY(sdbi_change_syscall)
LANE_ONLY(sdbi_context_read)
LANE_ONLY(sdbi_count)
LANE_ONLY(sdbi_current_context)
LANE_ONLY(sdbi_debug_stop)
LANE_ONLY(sdbi_decode)
LANE_ONLY(sdbi_deliver_counts)
LANE_ONLY(sdbi_deliver_misses)
LANE_ONLY(sdbi_deliver_records)
LANE_ONLY(sdbi_detach)
LANE_ONLY(sdbi_each_mapping)
LANE_ONLY(sdbi_end_slice)
LANE_ONLY(sdbi_frame_rule_at)
LANE_ONLY(sdbi_function_address)
LANE_ONLY(sdbi_function_at)
LANE_ONLY(sdbi_function_image)
LANE_ONLY(sdbi_function_name)
LANE_ONLY(sdbi_function_size)
LANE_ONLY(sdbi_function_symbol)
LANE_ONLY(sdbi_go_to)
LANE_ONLY(sdbi_if)
LANE_ONLY(sdbi_image_add_function)
LANE_ONLY(sdbi_image_at)
LANE_ONLY(sdbi_image_bias)
LANE_ONLY(sdbi_image_code)
LANE_ONLY(sdbi_image_each_line)
LANE_ONLY(sdbi_image_end)
LANE_ONLY(sdbi_image_find_function)
LANE_ONLY(sdbi_image_find_symbol)
LANE_ONLY(sdbi_image_function)
LANE_ONLY(sdbi_image_header)
LANE_ONLY(sdbi_image_id)
LANE_ONLY(sdbi_image_is_main)
LANE_ONLY(sdbi_image_open)
LANE_ONLY(sdbi_image_path)
LANE_ONLY(sdbi_image_section)
LANE_ONLY(sdbi_image_section_bytes)
LANE_ONLY(sdbi_image_source)
LANE_ONLY(sdbi_image_start)
LANE_ONLY(sdbi_image_symbol)
LANE_ONLY(sdbi_image_variable)
LANE_ONLY(sdbi_inlined_call_at)
LANE_ONLY(sdbi_insn_address)
LANE_ONLY(sdbi_insn_bytes)
LANE_ONLY(sdbi_insn_category)
LANE_ONLY(sdbi_insn_disassembly)
LANE_ONLY(sdbi_insn_encoding)
LANE_ONLY(sdbi_insn_ends_block)
LANE_ONLY(sdbi_insn_extension)
LANE_ONLY(sdbi_insn_kind)
LANE_ONLY(sdbi_insn_may_load_stack)
LANE_ONLY(sdbi_insn_memory)
LANE_ONLY(sdbi_insn_memory_count)
LANE_ONLY(sdbi_insn_mnemonic)
LANE_ONLY(sdbi_insn_plain_address)
LANE_ONLY(sdbi_insn_reads)
LANE_ONLY(sdbi_insn_repeat_mask)
LANE_ONLY(sdbi_insn_size)
LANE_ONLY(sdbi_insn_target)
LANE_ONLY(sdbi_insn_writes)
LANE_ONLY(sdbi_is_direct)
LANE_ONLY(sdbi_is_tool_memory)
LANE_ONLY(sdbi_lru_access)
LANE_ONLY(sdbi_lru_bypass)
LANE_ONLY(sdbi_lru_clear)
LANE_ONLY(sdbi_lru_fetch)
LANE_ONLY(sdbi_lru_take_set)
LANE_ONLY(sdbi_next_miss)
LANE_ONLY(sdbi_move_access)
LANE_ONLY(sdbi_name_successor)
LANE_ONLY(sdbi_on_access)
LANE_ONLY(sdbi_on_entry)
LANE_ONLY(sdbi_on_new_access)
LANE_ONLY(sdbi_on_new_fetch)
LANE_ONLY(sdbi_on_repeat)
LANE_ONLY(sdbi_on_return)
LANE_ONLY(sdbi_on_taken)
LANE_ONLY(sdbi_original)
LANE_ONLY(sdbi_raise)
LANE_ONLY(sdbi_read)
LANE_ONLY(sdbi_record)
LANE_ONLY(sdbi_reinstrument)
LANE_ONLY(sdbi_replace)
LANE_ONLY(sdbi_retag)
LANE_ONLY(sdbi_return)
LANE_ONLY(sdbi_set)
LANE_ONLY(sdbi_set_register)
LANE_ONLY(sdbi_skip)
LANE_ONLY(sdbi_skip_syscall)
LANE_ONLY(sdbi_source_at)
LANE_ONLY(sdbi_store)
LANE_ONLY(sdbi_take_time)
LANE_ONLY(sdbi_tally_access)
LANE_ONLY(sdbi_tally_switch)
LANE_ONLY(sdbi_thread_stack)
LANE_ONLY(sdbi_wait_status)
LANE_ONLY(sdbi_with_rank)
LANE_ONLY(sdbi_write)
LANE_ONLY(sdbi_write_register)

/* A tool with sdbi_main comes here only for -help. */

void sdbi_start(const struct sdbi_tool *definition)
{
    printf("%s has started, and so seems to take no -help\n", definition->name);
    exit(EXIT_SUCCESS);
}

void sdbi_exit(int status)
{
    (void)status;
    exit(EXIT_SUCCESS);
}

void *sdbi_shared_memory(size_t size)
{
    return tool_allocate(size);
}

int sdbi_process_system_id(void)
{
    return 0;
}

int sdbi_parent_system_id(void)
{
    return 0;
}
