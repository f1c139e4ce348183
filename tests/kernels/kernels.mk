# Included by tests.mk: `make test-kernels`, which docs/extending.md explains.

ifneq ($(filter test-kernels test-models,$(MAKECMDGOALS)),)
PACKAGES += qemu-system-x86 busybox-static cpio kmod debian-archive-keyring
endif

KERNELS ?= 6.1 5.10 4.18
TESTS ?= chosen

# What leans on a feature that came after Linux 4.18. `make test` runs these with each one refused.
NEWER_FEATURES = \
    $(call cases,programs,steady/every_advice varying/children_share_memory) \
    $(call cases,attach,records_* *_rseq) \
    $(call cases,pin_state,test_descriptors_*)
AS_OLD_KERNEL = $(subst '$(TEST_BUILD)/system,'$(TEST_BUILD)/programs/special/old_kernel 4.18 $(TEST_BUILD)/system,$(NEWER_FEATURES))

KERNEL_TESTS_chosen = $(NEWER_FEATURES)
KERNEL_TESTS_quick = $(QUICK_PROGRAMS) $(QUICK_COMMANDS) $(QUICK_STORED) $(QUICK_TOOLS) $(QUICK_ENGINE)
KERNEL_TESTS_all = $(call longest_first,$(SYSTEM_TESTS))
KERNEL_TESTS = $(or $(KERNEL_TESTS_$(firstword $(TESTS))),\
    $(call cases,$(firstword $(TESTS)),$(wordlist 2,$(words $(TESTS)),$(TESTS))))

.PHONY: test-kernels test-models
test-kernels: TEST_TIME_LIMIT := 7200
test-kernels: setup test-binaries
	@tests/kernels/run.sh '$(KERNELS)' $(RUN_TESTS) --quiet $(KERNEL_TESTS)
ifeq ($(TESTS),chosen)
	python3 -B tests/kernels/models.py
endif

test-models: setup test-subjects
	python3 -B tests/kernels/models.py
