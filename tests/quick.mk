# Included by the Makefile: `make test-quick`, for use between commits. It touches every subsystem,
# and should stay below 70 s of CPU, which is 40 s on two cores. A name that matches nothing is an error.

find_test = $(or $(filter %/test_$(1),$(2)),$(error tests/quick.mk: there is no test_$(1)))

# $(call cases,PROGRAM,GLOBS) is a command that runs some cases of a system test, or all of them.
cases = '$(call find_test,$(1),$(SYSTEM_TESTS)) $(strip $(2))'

QUICK_UNIT_TESTS = $(filter-out $(call find_test,random_code,$(UNIT_TESTS)),$(UNIT_TESTS))

# Each runs natively, with -sp 0, sliced in several ways, and from a recording.
QUICK_PROGRAMS = \
    $(call cases,programs,$(addprefix counted/,control_flow faults inside_rep processes_tally threads_tally)) \
    $(call cases,programs,$(addprefix steady/,call_outputs changing_code child_runs_program mapped_file_changes \
        own_signals) varying/killed_by_timer varying/thread_edits_poll_set released/untraced_child)

QUICK_ENGINE = \
    $(call cases,stub,shapes reads_code test_journal_*) \
    $(call cases,trees,test_results_by_process test_cachesim_of_a_tree test_nofollow test_outside_writer_*) \
    $(call cases,recovery,test_recovery_does_not_deadlock *_at_a_certain_boundary test_unreplayable_*) \
    $(call cases,inputs,test_random_numbers test_cpu_numbers_* test_code_that_changes) \
    $(call cases,lanes,test_a_copied_lane_*) \
    $(call cases,stepper,musl-static) \
    $(call cases,audit,test_small_work_is_no_wait) \
    $(call cases,speed_parts,*_counts_as_careful_code_does) \
    $(call cases,group_signals,test_a_recording_* test_signals_for_superdbi_alone_*)

QUICK_COMMANDS = \
    $(call cases,debugger,test_threads test_the_manuals_bug_is_found test_pin_tool_*) \
    $(call cases,direct_debugger,test_changes_* test_session_*) \
    $(call cases,windows,test_positions test_system_calls_* test_warmup_* test_sample) \
    $(call cases,attach,counts_exactly_* reports_* detaches_* runs_a_pin_tool records_* follows_* keeps_signals_*) \
    $(call cases,options,test_exit_statuses test_output_files test_json_* test_repeatable test_slices_are_*) \
    $(call cases,bad_input) \
    $(call cases,report,test_page_says_* test_timeline) \
    $(call cases,help,test_docs_name_every_option) \
    $(call cases,doctor,test_this_host)

QUICK_STORED = \
    $(call cases,recordings,test_first_version_* test_threads_replay_alike test_damage_is_refused) \
    $(call cases,parts,test_first_version_* test_share_of_sample_*) \
    $(call cases,batch,test_plain_command_* test_time_limit test_names_stay_text) \
    $(call cases,slurm,test_batch)

QUICK_TOOLS = \
    $(call cases,bundled_tools,test_cachesim_equals_cachegrind test_opcodemix) \
    $(call cases,cores,test_known_answer) \
    $(call cases,real_caches,test_write_backs test_inclusion) \
    $(call cases,traces,test_bbv_equals_* test_champsim_* test_coverage test_each_*) \
    $(call cases,tool_api,test_tables_and_data test_sampling test_options_and_report) \
    $(call cases,pin_results,test_counts_by_thread test_images_* test_malloc_* test_system_call_trace) \
    $(call cases,pin_runs,test_knobs test_execve test_superpin_with_*) \
    $(call cases,probes,test_first_* test_arguments_* test_malloc_in_threads test_execve) \
    $(call cases,names,test_rust test_stripped_* test_jit) \
    $(call cases,hooks,test_entries_alone) \
    $(call cases,changes,test_replacements test_system_calls test_failcall) \
    $(call cases,sharing,test_true_sharing test_a_line_is_described) \
    $(call cases,simpoint,test_phases_are_found test_weighted_mpki)

.PHONY: test-quick
test-quick: test-binaries
	@$(RUN_TESTS) --quiet $(QUICK_PROGRAMS) $(QUICK_UNIT_TESTS) $(QUICK_COMMANDS) $(QUICK_STORED) \
	    $(QUICK_TOOLS) $(QUICK_ENGINE) 'python3 -B tests/layout.py'
