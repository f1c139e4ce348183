# `make` builds into build/, laid out as an installation is. See README.md for the other targets.

PREFIX ?= /usr/local
BUILD := build

PACKAGES := build-essential pkg-config libzydis-dev libelf-dev libdw-dev zlib1g-dev libjansson-dev libglib2.0-dev \
    libmimalloc-dev libxxhash-dev uthash-dev liburing-dev libzstd-dev liblzma-dev \
    libcmocka-dev musl-tools clang-format clang-tidy shellcheck black mypy groff-base bash-completion \
    bzip2 xz-utils perl lua5.4 luajit git python3 sqlite3 gnugo x264 valgrind qemu-user zstd lcov gdb strace

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla $(WERROR)
LANGUAGE = -std=gnu11 -D_GNU_SOURCE -I. -Itools/include $(GLIB_FLAGS)
GLIB_FLAGS = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags glib-2.0))
# gcc 12.2 vectorises array[a == b] as array[-1], and says nothing.
NO_VECTORS := -fno-tree-vectorize
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(NO_VECTORS) -MMD -MP

LIB := $(BUILD)/lib/superdbi
objects = $(patsubst %,$(BUILD)/obj/%.o,$(basename $(wildcard $(1))))

DECODER := $(addprefix slice/decode/,decode.c accesses.c evaluate.c)
SDK := tools/sdk/*.c tools/sdk/*/*.c
SDK_LIBRARIES := -ldw -lelf -lz -llzma -lzstd -lsupc++ -ldl

MASTER_OBJECTS := $(call objects,master/*.c master/*/*.c master/*/*/*.c slice/contract/*.c \
    $(DECODER) merge/contract/*.c merge/contract/*/*.c)
MERGE_OBJECTS := $(call objects,merge/*.c merge/*/*.c merge/*/*/*.c $(SDK))
BOOT_OBJECTS := $(call objects,slice/lane/boot.c slice/contract/*.c merge/contract/channel.c)
LANE_OBJECTS := $(filter-out %/boot.o,$(call objects,slice/*.c slice/*/*.c slice/*/*.S \
    merge/contract/*.c $(SDK)))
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
PACKAGES += gnuplot-nox
endif

.PHONY: all setup demo bench clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/bin/superdbi $(HELPERS) $(TOOLS) $(PLUGINS) $(KIT) $(MANUAL) $(COMPLETION)

$(BUILD)/bin/superdbi: $(MASTER_OBJECTS)
$(BUILD)/bin/superdbi: LIBRARIES := -lZydis -lelf -ljansson -lglib-2.0 -lz -lzstd -luring -lm
$(LIB)/superdbi-merge: $(MERGE_OBJECTS)
$(LIB)/superdbi-merge: LIBRARIES := -rdynamic -ljansson -lglib-2.0 -luring -lm $(SDK_LIBRARIES)
$(LIB)/superdbi-boot: $(BOOT_OBJECTS)
# Bound at start, since a signal handler may run with the program's thread pointer.
$(LIB)/superdbi-lane: $(LANE_OBJECTS)
$(LIB)/superdbi-lane: LIBRARIES := -rdynamic -Wl,-z,now -lmimalloc -lZydis $(SDK_LIBRARIES)
$(BENCH_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o
$(SIMULATOR): $(call objects,benchmarks/simulate.c master/schedule/pacing.c)
$(SIMULATOR): LIBRARIES := -ljansson -lm

$(BUILD)/bin/superdbi $(HELPERS) $(BENCH_PROGRAMS) $(SIMULATOR):
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -pie -o $@ $^ $(LIBRARIES)

# For the same reason, a slice has no stack protector.
$(BUILD)/obj/slice/%.o: OBJECT_FLAGS := -fno-stack-protector

$(BUILD)/obj/%.o: %.c Makefile | $(SETUP_FIRST)
	@mkdir -p $(@D)
	$(COMPILE) -fPIE -fvisibility=hidden $(OBJECT_FLAGS) -c -o $@ $<

$(BUILD)/obj/%.o: %.S Makefile | $(SETUP_FIRST)
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

# A bundled tool sees the public headers alone.
BUILD_TOOL = mkdir -p $(@D) && $(CC) -std=gnu11 -D_GNU_SOURCE -Itools/include $(WARNINGS) $(CPPFLAGS) \
    $(CFLAGS) $(NO_VECTORS) $(LDFLAGS) -shared -fPIC -fvisibility=hidden -o $@ $(filter %.c,$^)
TOOL_NEEDS := $(PUBLIC_HEADERS) $(wildcard tools/common/*.h) Makefile | $(SETUP_FIRST)

$(LIB)/tools/profile.so $(LIB)/tools/cachesim.so: tools/common/places.c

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
    sed "s/@VERSION@/$$(sed -n 's/.*SUPERDBI_VERSION "\(.*\)"/\1/p' master/options.h)/" $< >$@

$(BUILD)/lib/pkgconfig/superdbi.pc: tools/superdbi.pc master/options.h
	$(MAKE_PC)

# Both come from the table of options.
$(MANUAL): $(BUILD)/bin/superdbi $(LIB)/superdbi-merge $(TOOLS)
	@mkdir -p $(@D)
	$< -print_manual >$@

$(COMPLETION): $(BUILD)/bin/superdbi master/options/completion.sh
	@mkdir -p $(@D)
	{ cat master/options/completion.sh && $< -print_completion; } >$@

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

include tools/pin/pin.mk tools/package/package.mk tests/tests.mk tests/checked_builds.mk \
    tests/fuzz.mk tests/lint.mk

clean:
	rm -rf $(BUILD)

-include $(wildcard $(BUILD)/obj/*/*.d $(BUILD)/obj/*/*/*.d $(BUILD)/obj/*/*/*/*.d)
