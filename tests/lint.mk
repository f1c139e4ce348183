# Included by the Makefile: formatters and linters, over every source file in the tree.

sources = $(shell find master slice probes merge tools tests benchmarks docs -name '$(1)')
C_SOURCES := $(call sources,*.c)
CXX_SOURCES := $(call sources,*.cc)
C_HEADERS := $(call sources,*.[hH]) $(call sources,*.hpp)
PYTHON_SOURCES := $(call sources,*.py)
BLACK := black --quiet --line-length 100

.PHONY: lint format
lint: $(patsubst %,$(BUILD)/lint/%.passed,$(C_SOURCES) $(CXX_SOURCES)) | $(SETUP_FIRST)
	@clang-format --dry-run --Werror $(C_SOURCES) $(CXX_SOURCES) $(C_HEADERS)
	python3 -B tests/layout.py
	shellcheck .ci/run $(call sources,*.sh)
	$(BLACK) --check --diff $(PYTHON_SOURCES)
	mypy --strict --cache-dir $(BUILD)/lint/mypy $(PYTHON_SOURCES)

$(BUILD)/lint/tests/contended/openmp.c.passed: LANGUAGE += -fopenmp
$(BUILD)/lint/%.cc.passed: LANGUAGE = $(PIN_LANGUAGE)
$(BUILD)/lint/%.cc.passed: WARNINGS = -Wall -Wextra
$(BUILD)/lint/benchmarks/parallel/%: LANGUAGE += -fopenmp \
    $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I mpich))
$(CXX_SOURCES:%=$(BUILD)/lint/%.passed): $(PIN_NAMES)

$(BUILD)/lint/%.passed: % $(C_HEADERS) .clang-tidy | $(SETUP_FIRST)
	@mkdir -p $(@D)
	@echo lint $<
	@$(CC) $(LANGUAGE) $(WARNINGS) $(TEST_FLAGS) -Werror -fsyntax-only $<
	@clang-tidy --quiet $< -- $(LANGUAGE) $(TEST_FLAGS) -fno-caret-diagnostics
	@touch $@

format:
	@clang-format -i $(C_SOURCES) $(CXX_SOURCES) $(C_HEADERS)
	$(BLACK) $(PYTHON_SOURCES)
