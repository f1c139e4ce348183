# Included by the Makefile: further builds of the same tree, with other flags, that run the tests.

# A lane has its own allocator, stack and signals, and lies in the program's address space, where
# the sanitizers' shadow cannot. So it is taken from the plain build, with the tools and programs.
SANITIZED := $(BUILD)/sanitized
SANITIZERS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
SANITIZED_SYSTEM_TESTS := $(addprefix tests/system/,commands/test_debugger commands/test_report \
    engine/test_recovery engine/test_trees stored/test_parts tools/test_pin_runs \
    tools/test_bundled_tools)
SANITIZED_TESTS := $(addprefix $(SANITIZED)/,$(UNIT_TESTS:$(BUILD)/%=%) $(SANITIZED_SYSTEM_TESTS))
PLAIN_PARTS := include lib/libsuperdbi-pin.a lib/pkgconfig tests/pin tests/programs tests/tools \
    $(addprefix lib/superdbi/,cachesim tools superdbi-boot superdbi-probes.so)
link_parts = for part in $(2); do ln -sfnr $(BUILD)/$$part $(1)/$$part || exit; done

# The leak checker needs ptrace for itself, and the allocator's clock would run a trapped rdtsc.
# Reports go to files, since a test may expect its process to fail.
SANITIZER_LOG = log_path=$(abspath $(SANITIZED))/reports/report
SANITIZER_OPTIONS = UBSAN_OPTIONS=print_stacktrace=1:$(SANITIZER_LOG) \
    ASAN_OPTIONS=detect_leaks=0:allocator_release_to_os_interval_ms=-1:$(SANITIZER_LOG)

# They check how routines are called, which goes by their machine code.
$(BUILD)/obj/tests/unit/test_actions.o $(BUILD)/obj/tests/unit/test_full_calls.o: \
    OBJECT_FLAGS += -O2 -fno-sanitize=all -fno-profile-arcs

.PHONY: test-sanitized coverage
test-sanitized: test-binaries
	$(MAKE) BUILD=$(SANITIZED) BORROWS=1 CFLAGS="$(SANITIZERS)" LDFLAGS="-static-libasan -static-libubsan" \
	    $(SANITIZED)/bin/superdbi $(SANITIZED)/lib/superdbi/superdbi-merge $(SANITIZED_TESTS)
	$(call link_parts,$(SANITIZED),$(PLAIN_PARTS) lib/superdbi/superdbi-lane)
	rm -rf $(SANITIZED)/reports && mkdir $(SANITIZED)/reports
	@export $(SANITIZER_OPTIONS); ($(call run_tests,$(SANITIZED_TESTS))); status=$$?; \
	! grep -r '' $(SANITIZED)/reports && exit $$status

# Of master, slices, merge and SDK. Counting slows them, so the tests' verdicts are left to `make test`.
COVERED := $(BUILD)/covered
COVERED_TESTS := $(patsubst $(BUILD)/%,$(COVERED)/%,$(UNIT_TESTS) $(SYSTEM_TESTS))
COVERED_PROGRAMS := $(addprefix $(COVERED)/,bin/superdbi lib/superdbi/superdbi-merge \
    lib/superdbi/superdbi-lane benchmarks/simulate)

coverage: TEST_JOBS ?= 1
coverage: test-binaries $(BUILD)/obj/tests/coverage_dump.o
	$(MAKE) BUILD=$(COVERED) BORROWS=1 CFLAGS="-O1 -g -fprofile-arcs -ftest-coverage" $(COVERED_PROGRAMS) $(COVERED_TESTS) \
	    LDFLAGS="$(lastword $^) -Wl,--wrap=_exit,--wrap=link_finish_job"
	$(call link_parts,$(COVERED),$(PLAIN_PARTS))
	find $(COVERED) -name '*.gcda' -delete
	-@export GCOV_ERROR_FILE=/dev/null; $(call run_tests,$(COVERED_TESTS))
	lcov --quiet --capture --directory $(COVERED)/obj --output-file $(COVERED)/all.info
	lcov --quiet --extract $(COVERED)/all.info $(patsubst %,'$(CURDIR)/%/*',master slice merge tools/sdk) \
	    --output-file $(COVERED)/lines.info
	genhtml --quiet --output-directory $(COVERED)/html $(COVERED)/lines.info
	lcov --summary $(COVERED)/lines.info
