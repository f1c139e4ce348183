/* Reading an option's value into struct options. A bad value ends superdbi. */
#ifndef OPTIONS_VALUES_H
#define OPTIONS_VALUES_H

#include "master/options/table.h"

/* Within the row's range. A count may be such as 100M. */
option_action value_number, value_count, value_clusters, value_pid, value_mode, value_port;

/* These add to a list. */
option_action value_list, value_program_name, value_variable;

option_action value_switch, value_path, value_size, value_instructions, value_symbol;
option_action value_timeout, value_duration, value_cpu, value_sample, value_slices, value_fault;

/* As with Pin's launcher, a 0 or a 1 may follow a switch of these kinds. */
option_action value_pin_switch, value_ignored;

#endif
