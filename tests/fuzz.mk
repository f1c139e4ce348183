# Included by the Makefile. Each tests/fuzz/fuzz_NAME.c is a libFuzzer target, built with the sources
# that FUZZ_SOURCES_NAME names. It starts from the files in tests/fuzz/NAME/ and the folders that
# FUZZ_SEEDS_NAME names, and keeps what it finds in build/fuzz/. `make fuzz-NAME` runs one alone.

FUZZ_SOURCES_jobs := $(addprefix master/batch/jobs/,jobs.c job_file.c job_sheet.c speccmds.c shell_line.c) \
    master/windows/text_file.c master/windows/cells.c
FUZZ_SOURCES_packets := master/debug/gdb/packets.c master/debug/gdb/requests.c
FUZZ_SOURCES_recording := tests/fuzz/sealing.c $(STORE)
FUZZ_SOURCES_part := $(FUZZ_SOURCES_recording)
FUZZ_SEEDS_recording := $(wildcard tests/recordings/*/)
FUZZ_OPTIONS_recording := -dict=tests/fuzz/store.dict
FUZZ_OPTIONS_part := $(FUZZ_OPTIONS_recording)

SECONDS_EACH ?= 600
FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_NAMES := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_LIBRARIES := -lglib-2.0 -ljansson -lz -lzstd -luring -lm

ifneq ($(filter fuzz fuzz-%,$(MAKECMDGOALS)),)
PACKAGES += clang libclang-rt-dev
endif

.PHONY: fuzz $(FUZZ_NAMES:%=fuzz-%)
fuzz: $(FUZZ_NAMES:%=fuzz-%)

$(FUZZ_BUILD)/fuzz_%: tests/fuzz/fuzz_%.c $$(wildcard $$(FUZZ_SOURCES_$$*)) \
    $(shell find master slice merge -name '*.h') tests/fuzz.mk | $(SETUP_FIRST)
	@mkdir -p $(@D)
	clang $(LANGUAGE) $(WARNINGS) $(TEST_FLAGS) -O1 -g -fsanitize=fuzzer,address,undefined \
	    -fno-sanitize-recover=all -o $@ $(filter %.c,$^) $(FUZZ_LIBRARIES)

# GLib's own allocator would hide overruns and leaks.
$(FUZZ_NAMES:%=fuzz-%): fuzz-%: $(FUZZ_BUILD)/fuzz_%
	@mkdir -p $(FUZZ_BUILD)/$*
	G_SLICE=always-malloc G_DEBUG=fatal-warnings $< -max_total_time=$(SECONDS_EACH) -timeout=20 \
	    -malloc_limit_mb=512 -artifact_prefix=$(FUZZ_BUILD)/$*- $(FUZZ_OPTIONS_$*) \
	    $(FUZZ_BUILD)/$* $(wildcard tests/fuzz/$*/) $(FUZZ_SEEDS_$*)
