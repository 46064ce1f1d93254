# Tests in qemu guests, on Debian's kernels. `make test-kernels GUESTS=arm64` boots one.

GUESTS ?= arm64 arm64-pac x86-6.1 x86-6.12

.PHONY: test-kernels

test-kernels: all-packages
	@$(MAKE) -s $(JOBS) all dist
	@sh tests/run.sh $(patsubst %,tests/kernels/%.bats,$(GUESTS))
