# `make` builds into build/, laid out as an installation is. See README.md for the other targets.

PREFIX ?= /usr/local
BUILD := build

PACKAGES := build-essential pkg-config libzydis-dev libelf-dev libdw-dev zlib1g-dev libjansson-dev libglib2.0-dev \
    libmimalloc-dev libxxhash-dev uthash-dev liburing-dev libzstd-dev liblzma-dev libiberty-dev \
    libcmocka-dev musl-tools clang-format clang-tidy shellcheck black mypy groff-base bash-completion \
    bzip2 xz-utils perl lua5.4 luajit git python3 sqlite3 gnugo x264 valgrind qemu-user zstd lcov gdb strace chromium \
    mpich libmpich-dev openmpi-bin libopenmpi-dev libomp-dev

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla $(WERROR)
LANGUAGE = -std=gnu11 -D_GNU_SOURCE -I. -Itools/include $(GLIB_FLAGS)
GLIB_FLAGS = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags glib-2.0))
# gcc 12.2 vectorises array[a == b] as array[-1], and says nothing.
NO_VECTORS := -fno-tree-vectorize
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(NO_VECTORS) -MMD -MP

LIB := $(BUILD)/lib/superdbi
objects = $(patsubst %,$(BUILD)/obj/%.o,$(basename $(wildcard $(1))))

STUB := master/capture/stub
STUB_CC = gcc

# The objects of all sources in these folders and below, but for the stub's own.
objects_under = $(call objects,$(sort $(shell find $(1) -name '*.[cS]' -not -path '$(STUB)/program/*')))

BASE := tools/base/*.c
DECODER := slice/x86/xstate.c $(addprefix slice/x86/,decode.c forms.c accesses.c evaluate.c emit.c)
SDK := tools/sdk/*.c tools/sdk/*/*.c
SDK_LIBRARIES := -ldw -lelf -lz -llzma -lzstd -liberty -lsupc++ -ldl

MASTER_OBJECTS := $(call objects_under,master slice/contract merge/contract tools/base) $(call objects,$(DECODER))
# The scheduler and all that it may call. Programs that simulate it are linked with no more.
SCHEDULER_OBJECTS := $(call objects_under,master/schedule) $(call objects,master/base/run_stats.c \
    slice/contract/call_history.c merge/contract/windows.c $(BASE))
MERGE_OBJECTS := $(call objects_under,merge tools/sdk tools/base)
BOOT_OBJECTS := $(call objects,slice/lane/boot/*.c slice/contract/*.c tools/base/channel.c)
LANE_OBJECTS := $(filter-out $(BUILD)/obj/slice/lane/boot/%,$(call objects_under,slice merge/contract tools/sdk)) $(call objects,$(BASE))
HELPERS := $(LIB)/superdbi-merge $(LIB)/superdbi-boot $(LIB)/superdbi-lane
FOLDER_TOOLS := $(patsubst tools/%/main.c,$(LIB)/tools/%.so,$(wildcard tools/*/main.c))
TOOLS := $(patsubst tools/%.c,$(LIB)/tools/%.so,$(wildcard tools/*.c)) $(FOLDER_TOOLS)
PLUGINS := $(patsubst tools/cachesim/plugins/%.c,$(LIB)/cachesim/%.so,\
    $(wildcard tools/cachesim/plugins/*.c))
PUBLIC_HEADERS := $(wildcard tools/include/*.h)
KIT := $(patsubst tools/%,$(BUILD)/%,$(PUBLIC_HEADERS)) $(BUILD)/lib/pkgconfig/superdbi.pc
MANUAL := $(BUILD)/share/man/man1/superdbi.1
COMPLETION := $(BUILD)/share/bash-completion/completions/superdbi
BENCH_TOOLS := $(patsubst %,$(BUILD)/%.so,$(basename $(wildcard benchmarks/tools/*)))
BENCH_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard benchmarks/programs/*.c))
SIMULATOR := $(BUILD)/benchmarks/simulate

# In `make -j setup test`, nothing may be compiled before the packages are there.
SETUP_FIRST := $(filter setup,$(MAKECMDGOALS))

ifneq ($(filter test-programs,$(MAKECMDGOALS)),)
PACKAGES += nodejs default-jdk-headless golang-go rustc gfortran openssl
endif
ifneq ($(filter bench,$(MAKECMDGOALS)),)
PACKAGES += gnuplot-nox nodejs
endif

.PHONY: all setup demo bench clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/bin/superdbi $(HELPERS) $(TOOLS) $(PLUGINS) $(KIT) $(MANUAL) $(COMPLETION)

$(BUILD)/bin/superdbi: $(MASTER_OBJECTS)
$(BUILD)/bin/superdbi: LIBRARIES := -lZydis -lelf -ljansson -lglib-2.0 -lz -lzstd -luring -lm
# Bound at start, and not anew in each reducer that it forks.
$(LIB)/superdbi-merge: $(MERGE_OBJECTS)
$(LIB)/superdbi-merge: LIBRARIES := -rdynamic -Wl,-z,now -ljansson -lglib-2.0 -luring -lm $(SDK_LIBRARIES)
$(LIB)/superdbi-boot: $(BOOT_OBJECTS)
# Bound at start, since a signal handler may run with the program's thread pointer.
$(LIB)/superdbi-lane: $(LANE_OBJECTS)
$(LIB)/superdbi-lane: LIBRARIES := -rdynamic -Wl,-z,now -lmimalloc -lZydis $(SDK_LIBRARIES)
$(BENCH_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o
$(SIMULATOR): $(call objects,benchmarks/simulate.c) $(SCHEDULER_OBJECTS)
$(SIMULATOR): LIBRARIES := -ljansson -lglib-2.0 -lm

$(BUILD)/bin/superdbi $(HELPERS) $(BENCH_PROGRAMS) $(SIMULATOR):
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -pie -o $@ $^ $(LIBRARIES)

$(BUILD)/obj/merge/page/assets.o: $(wildcard merge/page/browser/*)

# For the same reason, a slice has no stack protector.
$(BUILD)/obj/slice/%.o: OBJECT_FLAGS := -fno-stack-protector

# These run amid the program's vector registers and flags.
$(BUILD)/obj/slice/jit/lru/misses.o $(BUILD)/obj/slice/jit/lru/tally.o: OBJECT_FLAGS += -mgeneral-regs-only -fno-builtin -fno-sanitize=all

$(BUILD)/obj/%.o: %.c Makefile | $(SETUP_FIRST)
	@mkdir -p $(@D)
	$(COMPILE) -fPIE -fvisibility=hidden $(OBJECT_FLAGS) -c -o $@ $<

$(BUILD)/obj/%.o: %.S Makefile | $(SETUP_FIRST)
	@mkdir -p $(@D)
	$(COMPILE) $(OBJECT_FLAGS) -c -o $@ $<

# The stub runs inside the program, so none of the builder's flags are for it; entry.S explains its own.
STUB_SOURCES := $(STUB)/program/entry.S $(STUB)/program/log.c master/capture/syscalls/syscall_outputs.c
STUB_OBJECTS := $(patsubst %,$(BUILD)/stub/%.o,$(STUB_SOURCES))
$(STUB_OBJECTS): $(BUILD)/stub/%.o: % Makefile | $(SETUP_FIRST)
	@mkdir -p $(@D)
	$(STUB_CC) $(LANGUAGE) $(WARNINGS) -O2 -MMD -MP -fPIE -fvisibility=hidden -fno-stack-protector -fcf-protection=none \
	    -U_FORTIFY_SOURCE -fno-jump-tables -mstringop-strategy=unrolled_loop -mgeneral-regs-only \
	    -ffixed-r12 -ffixed-r13 -ffixed-r14 -c -o $@ $<
$(BUILD)/stub/stub.bin: $(STUB)/program/stub.ld $(STUB_OBJECTS)
	$(LD) --oformat binary -T $^ -o $@
$(BUILD)/obj/$(STUB)/image.o: $(BUILD)/stub/stub.bin
$(BUILD)/obj/$(STUB)/image.o: OBJECT_FLAGS := -Wa,-I$(BUILD)/stub
-include $(STUB_OBJECTS:.o=.d)

# For `superdbi journal`: a line such as `[0] = "read",` for each call that the kernel's headers know.
SYSCALL_NAMES := $(BUILD)/generated/syscall_names.inc
JOURNAL_TEXT := $(patsubst %,$(BUILD)/%,obj/master/cli/report/journal_text.o lint/master/cli/report/journal_text.c.passed)
$(JOURNAL_TEXT): LANGUAGE += -I$(dir $(SYSCALL_NAMES))
$(JOURNAL_TEXT): $(SYSCALL_NAMES)
$(SYSCALL_NAMES): | $(SETUP_FIRST)
	@mkdir -p $(@D)
	echo '#include <asm/unistd.h>' | $(CC) $(CPPFLAGS) -E -dM - | \
	    sed -n 's/^#define __NR_\([a-z0-9_]*\) \([0-9][0-9]*\)$$/[\2] = "\1",/p' >$@ && test -s $@

# failcall takes those names, and the errors' too.
ERRNO_NAMES := $(BUILD)/generated/errno_names.inc
FAILCALL := $(LIB)/tools/failcall.so $(BUILD)/lint/tools/failcall.c.passed
$(FAILCALL): private LANGUAGE += -I$(dir $(SYSCALL_NAMES))
$(FAILCALL): private TOOL_FLAGS := -I$(dir $(SYSCALL_NAMES))
$(FAILCALL): $(SYSCALL_NAMES) $(ERRNO_NAMES)
$(ERRNO_NAMES): | $(SETUP_FIRST)
	@mkdir -p $(@D)
	echo '#include <errno.h>' | $(CC) $(CPPFLAGS) -E -dM - | \
	    sed -n 's/^#define \(E[A-Z0-9]*\) [0-9][0-9]*$$/[\1] = "\1",/p' >$@ && test -s $@

# A bundled tool sees the public headers alone.
BUILD_TOOL = mkdir -p $(@D) && $(CC) -std=gnu11 -D_GNU_SOURCE -Itools/include $(TOOL_FLAGS) $(WARNINGS) $(CPPFLAGS) \
    $(CFLAGS) $(NO_VECTORS) $(LDFLAGS) -shared -fPIC -fvisibility=hidden -o $@ $(filter %.c,$^)
TOOL_NEEDS := $(PUBLIC_HEADERS) $(wildcard tools/common/*.h) Makefile | $(SETUP_FIRST)

$(LIB)/tools/cachesim.so: $(filter-out tools/cachesim/plugins/%,$(wildcard tools/cachesim/*/*.[ch] tools/cachesim/*/*/*.[ch]))
$(LIB)/tools/profile.so $(LIB)/tools/cachesim.so: $(addprefix tools/common/,places.c jit_names.c lines.c) \
    $(wildcard tools/common/calls/*.[ch])
$(LIB)/tools/sharing.so: $(wildcard tools/sharing/*/*.[ch])
$(LIB)/tools/cachesim.so $(LIB)/tools/sharing.so: $(addprefix tools/common/,allocators.c ranges.c user_code.c)
$(LIB)/tools/bbv.so $(LIB)/tools/reuse.so: tools/common/reuse_stack.c

$(LIB)/tools/%.so: tools/%.c $(TOOL_NEEDS)
	$(BUILD_TOOL)

.SECONDEXPANSION:
$(FOLDER_TOOLS): $(LIB)/tools/%.so: $$(wildcard tools/$$*/*.[ch]) $(TOOL_NEEDS)
	$(BUILD_TOOL)

$(LIB)/cachesim/%.so: tools/cachesim/plugins/%.c tools/cachesim/plugins/plugin.h $(TOOL_NEEDS)
	$(BUILD_TOOL)

$(BUILD)/%.so: %.c $(TOOL_NEEDS)
	$(BUILD_TOOL)

$(BUILD)/include/%.h: tools/include/%.h
	install -D -m 644 $< $@

MAKE_PC = mkdir -p $(@D) && \
    sed "s/@VERSION@/$$(sed -n 's/.*SUPERDBI_VERSION "\(.*\)"/\1/p' master/base/options.h)/" $< >$@

$(BUILD)/lib/pkgconfig/superdbi.pc: tools/superdbi.pc master/base/options.h
	$(MAKE_PC)

# Both come from the table of options.
$(MANUAL): $(BUILD)/bin/superdbi $(LIB)/superdbi-merge $(TOOLS)
	@mkdir -p $(@D)
	$< -print_manual >$@

$(COMPLETION): $(BUILD)/bin/superdbi master/cli/options/completion.sh
	@mkdir -p $(@D)
	{ cat master/cli/options/completion.sh && $< -print_completion; } >$@

setup: AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo)
setup:
	@if [ "$$(dpkg-query -W -f '$${db:Status-Status}\n' $(PACKAGES) 2>&1 | sort -u)" != installed ]; then \
	    $(AS_ROOT) apt-get update && \
	    $(AS_ROOT) env DEBIAN_FRONTEND=noninteractive \
	        apt-get install -y --no-install-recommends $(PACKAGES); \
	fi

demo: all
	seq 2000000 | $(BUILD)/bin/superdbi -t icount.so -- bzip2 -9 | wc -c

bench: all $(BENCH_TOOLS) $(BENCH_PROGRAMS) $(SIMULATOR)
	/usr/bin/python3 -B benchmarks/bench.py $(BENCH)

include tools/pin/pin.mk probes/probes.mk tools/package/package.mk tests/tests.mk tests/quick.mk \
    tests/checked_builds.mk tests/fuzz.mk tests/lint.mk

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
