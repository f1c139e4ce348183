# Included by the Makefile. Each tests/*/test_*.c is a cmocka program.

TEST_BUILD := $(BUILD)/tests
TEST_FLAGS = -DBUILD_DIRECTORY='"$(abspath $(BUILD))"' -DSOURCE_DIRECTORY='"$(CURDIR)"'
CXX_LANGUAGE = -std=gnu++17 -Itools/include -Wall -Wextra $(WERROR)
TEST_TIME_LIMIT := 900

test_binaries = $(patsubst tests/%,$(TEST_BUILD)/%,$(basename $(wildcard $(1))))
UNIT_TESTS := $(call test_binaries,tests/unit/test_*.c)
SYSTEM_TESTS := $(call test_binaries,tests/system/*/test_*.c)
SLURM_TESTS := $(call test_binaries,tests/slurm/test_*.c)
TEST_TOOLS := $(addsuffix .so,$(call test_binaries,tests/tools/*.c tests/tools/*.cc tests/pin/*.cc))
TEST_PROGRAMS := $(filter-out %/sorting,$(call test_binaries,tests/programs/*/*.[cS])) \
    $(addprefix $(TEST_BUILD)/programs/stepped/sorting-,static static-pie musl musl-static) \
    $(TEST_BUILD)/programs/probed/throwing $(addprefix $(TEST_BUILD)/programs/special/call_,throws shapes-static)

# A unit test takes what it needs from an archive of the tracer's objects and one of the lane's, so
# no folder inside either is named here. What a test defines itself, as the rig does, comes first.
TRACER_ARCHIVE := $(TEST_BUILD)/libtracer.a
LANE_ARCHIVE := $(TEST_BUILD)/liblane.a
RIG_TESTS := $(addprefix $(TEST_BUILD)/unit/test_,translator random_code tier2 lru actions accesses full_calls)
SCHEDULER_TEST := $(TEST_BUILD)/unit/test_scheduler

$(TRACER_ARCHIVE): $(filter-out %/main.o,$(MASTER_OBJECTS))
$(LANE_ARCHIVE): $(filter-out %/main.o,$(LANE_OBJECTS))
$(TRACER_ARCHIVE) $(LANE_ARCHIVE):
	@mkdir -p $(@D)
	rm -f $@ && $(AR) qcs --thin $@ $^

$(BUILD)/obj/tests/%.o: OBJECT_FLAGS = $(TEST_FLAGS)

$(SYSTEM_TESTS) $(SLURM_TESTS): $(call objects,tests/support/*.c)
$(filter-out $(RIG_TESTS) $(SCHEDULER_TEST),$(UNIT_TESTS)): $(TRACER_ARCHIVE) $(LANE_ARCHIVE)
$(RIG_TESTS): $(call objects,tests/unit/rig*.[cS] tests/unit/random_*.c) $(LANE_ARCHIVE)
$(TEST_BUILD)/unit/test_merge: $(call objects,merge/order.c)
$(TEST_BUILD)/unit/test_sets: $(call objects,tools/cachesim/model/sets.c)
$(TEST_BUILD)/unit/test_host_caches: $(call objects,tools/cachesim/model/host.c)
CACHE_MODEL := $(addprefix tools/cachesim/,configs.c designs.c model/*.c detailed/detailed.c detailed/machine.c detailed/sieve.c)
$(TEST_BUILD)/unit/test_cache_model: $(call objects,tests/unit/reference_cache.c tests/unit/reference_cores.c $(SDK) \
    $(CACHE_MODEL))
$(TEST_BUILD)/unit/test_detailed_model: $(call objects,tests/unit/reference_cache.c tests/unit/reference_machine.c \
    $(SDK) $(CACHE_MODEL))

# It gets no archive, so it fails to link if the scheduler calls into the rest of the tracer.
SIMULATION_OBJECTS := $(call objects,tests/unit/simulation/*.c) $(SCHEDULER_OBJECTS)
$(SCHEDULER_TEST): $(SIMULATION_OBJECTS)

# A lane replaces mmap and others of the C library's functions. A test keeps them, by the early -lc.
$(UNIT_TESTS) $(SYSTEM_TESTS) $(SLURM_TESTS): $(TEST_BUILD)/%: $(BUILD)/obj/tests/%.o
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -rdynamic -Wl,-z,now -o $@ $(filter %.o,$^) -lc $(filter %.a,$^) \
	    -lcmocka -lglib-2.0 -ljansson -lZydis -luring -lutil -lm $(SDK_LIBRARIES)

# What a test runs or loads is built with it, but is no reason to link it again. These targets are
# phony, or .SECONDARY would leave stale files alone. A checked build borrows the plain build's.
.PHONY: test-plugins test-subjects
test-plugins: $(PLUGINS)
test-subjects: all $(SIMULATOR) $(TEST_TOOLS) $(TEST_PROGRAMS)
ifndef BORROWS
$(addprefix $(TEST_BUILD)/unit/test_,cache_model detailed_model): | test-plugins
$(SYSTEM_TESTS): | test-subjects
endif

$(BUILD)/%.so: %.cc $(TOOL_NEEDS)
	@mkdir -p $(@D)
	$(CXX) $(CXX_LANGUAGE) $(CFLAGS) -shared -fPIC -o $@ $<

PLAIN_MODELS := $(addprefix $(TEST_BUILD)/tools/plain_,cores.so machine.so)
$(PLAIN_MODELS): $(wildcard tests/unit/reference_*.[ch] tools/cachesim/*.h tools/cachesim/*/*.h)
$(PLAIN_MODELS): private CPPFLAGS += -I.

$(TEST_BUILD)/pin/%.so: tests/pin/%.cc $(PIN_KIT)
	$(BUILD_PIN_TOOL)

PROGRAM_FLAGS = -std=gnu11 -D_GNU_SOURCE $(WARNINGS) $(OPTIMISATION) -g -o $@ $<
OPTIMISATION := -O2
$(addprefix $(TEST_BUILD)/programs/special/,buggy patient): OPTIMISATION := -O0

$(TEST_BUILD)/programs/%: tests/programs/%.c $(wildcard tests/programs/*.h tests/programs/*/*.h) | $(SETUP_FIRST)
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) -Wl,--as-needed -lm -pthread

$(TEST_BUILD)/programs/%: tests/programs/%.cc | $(SETUP_FIRST)
	@mkdir -p $(@D)
	$(CXX) $(CXX_LANGUAGE) -O2 -g -o $@ $<

# clang's own assembler reads Intel syntax otherwise: to it, `jmp [label]` is a direct jump.
$(TEST_BUILD)/programs/%: tests/programs/%.S $(wildcard tests/programs/*/*.inc) | $(SETUP_FIRST)
	@mkdir -p $(@D)
	gcc -nostdlib -static -Wl,--no-warn-rwx-segments -o $@ $<

$(TEST_BUILD)/programs/special/call_shapes-static: tests/programs/special/call_shapes.c | $(SETUP_FIRST)
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) -static -pthread

$(TEST_BUILD)/programs/stepped/sorting-%: tests/programs/stepped/sorting.c | $(SETUP_FIRST)
	@mkdir -p $(@D)
	$(if $(findstring musl,$*),musl-gcc,$(CC)) $(PROGRAM_FLAGS) $(patsubst -musl%,%,-$*)

.PHONY: test test-binaries test-programs test-slurm soak
test-binaries: $(UNIT_TESTS) $(SYSTEM_TESTS)

# `make setup test-programs` installs the further packages that these need.
test-programs: $(TEST_BUILD)/system/engine/test_ordinary_programs $(TEST_BUILD)/system/tools/test_names
	timeout -k 5 1800 $< '*'
	timeout -k 5 600 $(lastword $^) 'real_*'

ifneq ($(filter test-slurm,$(MAKECMDGOALS)),)
PACKAGES += slurmctld slurmd slurm-client munge slurmdbd mariadb-server-core mariadb-client-core
endif
test-slurm: setup $(call test_binaries,tests/system/stored/test_slurm*.c) $(SLURM_TESTS)
	for test in $(filter-out setup,$^); do \
	    tests/slurm/real.sh with timeout -k 5 $(TEST_TIME_LIMIT) $$test || exit; \
	done

RUNS ?= 1000
soak: $(TEST_BUILD)/system/engine/test_soak
	RUNS=$(RUNS) SEED=$${SEED:-$$(date +%s)} $<

# Two programs run at a time, unless TEST_JOBS says otherwise. The longest start first, so that no
# core is idle at the end.
RUN_TESTS = python3 -B tests/run.py --time-limit $(TEST_TIME_LIMIT) $(TEST_JOBS:%=--jobs %)
LONGEST_TESTS := $(addprefix %/test_,programs install debugger traces ordinary_programs windows hooks)
longest_first = $(foreach test,$(LONGEST_TESTS),$(filter $(test),$(1))) $(filter-out $(LONGEST_TESTS),$(1))
run_tests = $(RUN_TESTS) $(call longest_first,$(1))

.PHONY: test-planted-faults
test-planted-faults: $(BUILD)/obj/tests/unit/test_scheduler.o $(SIMULATION_OBJECTS)
	@COMPILE="$(CC) $(LANGUAGE) $(CFLAGS) $(LDFLAGS)" LIBRARIES="-lcmocka -lglib-2.0 -lm" \
	    tests/unit/simulation/plant_faults.sh $^

PAGE_TEST := 'python3 -B tests/page/test_page.py $(BUILD)/bin/superdbi'
.PHONY: test-page
test-page: all
	@$(RUN_TESTS) $(PAGE_TEST)

test: test-binaries test-planted-faults
	@$(call run_tests,$(SYSTEM_TESTS) $(UNIT_TESTS)) $(PAGE_TEST) $(AS_OLD_KERNEL) 'python3 -B tests/test_layout.py'

include tests/kernels/kernels.mk
