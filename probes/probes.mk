# Included by the Makefile: the probe library, which the program's dynamic linker loads.

PROBES := probes
PROBE_LIBRARY := $(LIB)/superdbi-probes.so
PROBE_SOURCES := $(wildcard $(PROBES)/*/*.[cS] $(PROBES)/*.c tools/sdk/symbols/*.c) \
    $(addprefix slice/x86/,decode.c forms.c accesses.c inspect.c encoding.c emit.c xstate.c) \
    $(addprefix slice/plan/,block/block_facts.c program/image_facts.c program/context_facts.c) \
    $(addprefix tools/,sdk/tool.c sdk/value.c base/invariant.c base/channel.c) $(wildcard slice/contract/probe_*.c)
PROBE_OBJECTS := $(patsubst %,$(BUILD)/obj/probes/%.o,$(PROBE_SOURCES))

all: $(PROBE_LIBRARY)

# Its own thread-local data must need no call to find, since it answers those calls for the tool.
$(PROBE_OBJECTS): $(BUILD)/obj/probes/%.o: % Makefile | $(SETUP_FIRST)
	@mkdir -p $(@D)
	$(COMPILE) -fPIC -fvisibility=hidden -ftls-model=initial-exec -fasynchronous-unwind-tables -c -o $@ $<

# A Pin tool imports all of the API. Each call that the library lacks is a refusal.
$(BUILD)/generated/probe_refusals.c: $(PUBLIC_HEADERS) $(PROBE_OBJECTS)
	@mkdir -p $(@D)
	nm --defined-only -P $(PROBE_OBJECTS) | cut -d' ' -f1 >$@.defined
	{ echo '#include "$(PROBES)/refusal.h"' && \
	    cat $(PUBLIC_HEADERS) | tr '\n' ' ' | grep -oP 'SDBI_PUBLIC [^;(#]*\b\Ksdbi_\w+(?=\()' | sort -u | \
	    grep -vxF -e sdbi_main -f $@.defined | sed 's/.*/REFUSED(&)/'; } >$@

$(PROBE_LIBRARY): $(BUILD)/generated/probe_refusals.c $(PROBE_OBJECTS) $(PROBES)/refusal.h
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(CFLAGS) $(LDFLAGS) -shared -fPIC -Wl,-z,now,-z,defs,-Bsymbolic,--exclude-libs,ALL \
	    -o $@ $(filter-out %.h,$^) -lZydis -ldw -lelf -lz -lzstd -liberty -lsupc++ -ldl -pthread
