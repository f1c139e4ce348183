# Included by the Makefile. Each tests/*/test_*.c is a cmocka program.

TEST_BUILD := $(BUILD)/tests
TEST_FLAGS = -DBUILD_DIRECTORY='"$(abspath $(BUILD))"' -DSOURCE_DIRECTORY='"$(CURDIR)"'
CXX_LANGUAGE = -std=gnu++17 -Itools/include -Wall -Wextra $(WERROR)
TEST_TIME_LIMIT := 480

test_binaries = $(patsubst tests/%,$(TEST_BUILD)/%,$(basename $(wildcard $(1))))
UNIT_TESTS := $(call test_binaries,tests/unit/test_*.c)
SYSTEM_TESTS := $(call test_binaries,tests/system/*/test_*.c)
TEST_TOOLS := $(addsuffix .so,$(call test_binaries,tests/tools/*.c tests/tools/*.cc tests/pin/*.cc))
TEST_PROGRAMS := $(filter-out %/sorting,$(call test_binaries,tests/programs/*/*.[cS])) \
    $(addprefix $(TEST_BUILD)/programs/stepped/sorting-,static static-pie musl musl-static)

STORE := master/store/*.c master/ledger.c master/host.c master/trace/inputs/cpu_model.c master/trace/inputs/mirror.c \
    merge/contract/bulk/copier.c merge/contract/channel.c merge/contract/windows.c

$(BUILD)/obj/tests/%.o: OBJECT_FLAGS = $(TEST_FLAGS)

$(SYSTEM_TESTS): $(call objects,tests/support/*.c)
$(TEST_BUILD)/unit/test_journal: $(call objects,master/record/*.c master/memory/*.c master/trace/*.c master/trace/*/*.c master/host.c \
    master/children.c master/ledger.c master/executable.c \
    slice/journal_reader.c slice/contract/*.c $(DECODER) merge/contract/channel.c merge/contract/output_file.c merge/contract/replacement.c)
$(TEST_BUILD)/unit/test_store: $(call objects,$(STORE))
$(TEST_BUILD)/unit/test_evaluate: $(call objects,$(DECODER))
$(TEST_BUILD)/unit/test_merge: $(call objects,merge/order.c)
$(TEST_BUILD)/unit/test_sets: $(call objects,tools/cachesim/sets.c)
$(TEST_BUILD)/unit/test_pacing: $(call objects,master/schedule/pacing.c)
$(TEST_BUILD)/unit/test_cache_model: $(call objects,tests/unit/reference_cache.c merge/contract/*.c $(SDK) \
    $(addprefix tools/cachesim/,configs.c front.c hierarchy.c plugged.c sets.c))
$(addprefix $(TEST_BUILD)/unit/test_,translator random_code express actions accesses): $(call objects,\
    tests/unit/rig*.[cS] tests/unit/random_code.c slice/jit/*.[cS] slice/translate/*.c slice/emit/*.c slice/express/*.c slice/decode/*.c slice/hooks/*.c slice/instrument/*.c slice/weave/*.c \
    slice/contract/*.c merge/contract/*.c $(SDK))

$(UNIT_TESTS) $(SYSTEM_TESTS): $(TEST_BUILD)/%: $(BUILD)/obj/tests/%.o
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -rdynamic -Wl,-z,now -o $@ $^ -lcmocka -lglib-2.0 -ljansson -lZydis -luring -lutil -lm $(SDK_LIBRARIES)

$(BUILD)/%.so: %.cc $(TOOL_NEEDS)
	@mkdir -p $(@D)
	$(CXX) $(CXX_LANGUAGE) $(CFLAGS) -shared -fPIC -o $@ $<

$(TEST_BUILD)/pin/%.so: tests/pin/%.cc $(PIN_KIT)
	$(BUILD_PIN_TOOL)

PROGRAM_FLAGS = -std=gnu11 -D_GNU_SOURCE $(WARNINGS) $(OPTIMISATION) -g -o $@ $<
OPTIMISATION := -O2
$(TEST_BUILD)/programs/special/buggy: OPTIMISATION := -O0

$(TEST_BUILD)/programs/%: tests/programs/%.c $(wildcard tests/programs/*.h tests/programs/*/*.h) | $(SETUP_FIRST)
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) -Wl,--as-needed -lm -pthread

# clang's own assembler reads Intel syntax otherwise: to it, `jmp [label]` is a direct jump.
$(TEST_BUILD)/programs/%: tests/programs/%.S $(wildcard tests/programs/*/*.inc) | $(SETUP_FIRST)
	@mkdir -p $(@D)
	gcc -nostdlib -static -Wl,--no-warn-rwx-segments -o $@ $<

$(TEST_BUILD)/programs/stepped/sorting-%: tests/programs/stepped/sorting.c | $(SETUP_FIRST)
	@mkdir -p $(@D)
	$(if $(findstring musl,$*),musl-gcc,$(CC)) $(PROGRAM_FLAGS) $(patsubst -musl%,%,-$*)

.PHONY: test test-binaries test-programs test-slurm soak
test-binaries: all $(SIMULATOR) $(UNIT_TESTS) $(SYSTEM_TESTS) $(TEST_TOOLS) $(TEST_PROGRAMS)

# `make setup test-programs` installs the further packages that these need.
test-programs: test-binaries
	timeout -k 5 1800 $(TEST_BUILD)/system/engine/test_ordinary_programs all

ifneq ($(filter test-slurm,$(MAKECMDGOALS)),)
PACKAGES += slurmctld slurmd slurm-client munge
endif
test-slurm: setup all $(TEST_BUILD)/system/stored/test_slurm $(TEST_BUILD)/programs/counted/register_loop
	tests/slurm/real.sh with timeout -k 5 $(TEST_TIME_LIMIT) $(TEST_BUILD)/system/stored/test_slurm

RUNS ?= 1000
soak: test-binaries
	RUNS=$(RUNS) SEED=$${SEED:-$$(date +%s)} $(TEST_BUILD)/system/engine/test_soak

run_tests = failed=; for test in $(1); do \
        timeout -k 5 $(TEST_TIME_LIMIT) $$test || failed="$$failed $$test"; \
    done; \
    [ -z "$$failed" ] || { echo "Failed:$$failed"; exit 1; }

test: test-binaries
	@$(call run_tests,$(UNIT_TESTS) $(SYSTEM_TESTS))
