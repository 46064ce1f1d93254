# Tests in qemu guests, on Debian's kernels. The guests install the release's own installer.

GUESTS ?= x86-6.1 x86-6.12 arm64
KERNEL_SUITES = $(addprefix test-kernel-,$(GUESTS)) test-kernel-counters test-kernel-settings

.PHONY: test-kernels $(KERNEL_SUITES)

test-kernels: all dist
	@$(MAKE) --no-print-directory -k $(KERNEL_SUITES)

$(addprefix test-kernel-,$(GUESTS)): test-kernel-%:
	GUEST=$* bats tests/kernels/kernel.bats

test-kernel-counters test-kernel-settings: test-kernel-%:
	bats tests/kernels/$*.bats
