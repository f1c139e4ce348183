# Included by tests.mk: `make test-kernels`, which docs/extending.md explains.

ifneq ($(filter test-kernels test-models,$(MAKECMDGOALS)),)
PACKAGES += qemu-system-x86 busybox-static cpio kmod debian-archive-keyring
endif

KERNELS ?= 6.1 5.10 4.18 strict
TESTS ?= chosen

# What leans on a feature that came after Linux 4.18. `make test` runs these with each one refused.
NEWER_FEATURES = \
    $(call cases,programs,steady/every_advice varying/children_share_memory) \
    $(call cases,attach,records_* *_rseq) \
    $(call cases,pin_state,test_descriptors_*)
AS_OLD_KERNEL = $(subst '$(TEST_BUILD)/system,'$(TEST_BUILD)/programs/special/old_kernel 4.18 $(TEST_BUILD)/system,$(NEWER_FEATURES))

# An emulator is slow, so these are few. Without FSGSBASE a direct run stops at each visit to the
# engine, which there takes minutes for all but the smallest programs. So 4.18 gets only the first list.
CHOSEN_FOR_ALL = \
    $(call cases,programs,counted/dead_end) \
    $(call cases,attach,records_* reports_* *_rseq) \
    $(call cases,trees,test_results_by_process test_outside_writer_*) \
    $(call cases,inputs,test_random_numbers) \
    $(call cases,recordings,test_first_version_*) \
    $(call cases,probes,test_first_*) \
    $(call cases,doctor,test_this_host)
CHOSEN_WITH_FSGSBASE = \
    $(call cases,programs,steady/call_outputs) \
    $(call cases,programs,steady/every_advice) \
    $(call cases,stub,reads_code) \
    $(call cases,pin_state,test_descriptors_*)

# Under vm.overcommit_memory=2: slices, direct runs, children, cachesim, and a tool's shared memory.
CHOSEN_FOR_STRICT = \
    $(call cases,programs,counted/dead_end) \
    $(call cases,trees,test_cachesim_of_a_tree) \
    $(call cases,pin_runs,test_superpin_with_*)

KERNEL_TESTS_chosen = $(if $(filter strict,$(kernel)),$(CHOSEN_FOR_STRICT),\
    $(if $(filter-out 4.18,$(kernel)),$(CHOSEN_WITH_FSGSBASE)) $(CHOSEN_FOR_ALL))
KERNEL_TESTS_quick = $(QUICK_PROGRAMS) $(QUICK_COMMANDS) $(QUICK_STORED) $(QUICK_TOOLS) $(QUICK_ENGINE)
KERNEL_TESTS_all = $(call longest_first,$(SYSTEM_TESTS))
KERNEL_TESTS = $(or $(KERNEL_TESTS_$(firstword $(TESTS))),\
    $(call cases,$(firstword $(TESTS)),$(wordlist 2,$(words $(TESTS)),$(TESTS))))

MODELS_TEST := python3 -B tests/kernels/models.py

.PHONY: test-kernels test-models
test-kernels: TEST_TIME_LIMIT := 7200
test-kernels: setup test-binaries
	@$(foreach kernel,$(KERNELS),tests/kernels/run.sh $(kernel) $(RUN_TESTS) --quiet $(KERNEL_TESTS) || failed=1;) \
	    $(if $(filter chosen,$(TESTS)),$(MODELS_TEST) || failed=1;) exit $${failed:-0}

test-models: setup test-subjects
	$(MODELS_TEST)
