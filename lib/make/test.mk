# `make test` runs every suite; `make test SUITES=tests/collect/start.bats` runs one.

SUITES ?= $(wildcard $(patsubst %,tests/%/*.bats,unit runtimes tools collect))

.PHONY: test test-large test-runtimes bench

test: test-packages
	@$(MAKE) -s $(JOBS) all fuzzers
	@$(MAKE) -s $(JOBS) units
	@sh tests/run.sh $(SUITES)

test-large: test-packages
	@$(PACKAGES) install-all $(wildcard tests/large/*.list)
	@$(MAKE) -s $(JOBS) all
	@BATS_TEST_TIMEOUT=1800 sh tests/run.sh $(wildcard tests/large/*.bats)

# Every supported version of every runtime; `make test` has one of each.
test-runtimes: test-packages
	@$(PACKAGES) install-all $(wildcard tests/matrix/*.list)
	@$(MAKE) -s $(JOBS) all
	@BATS_TEST_TIMEOUT=1800 sh tests/run.sh $(wildcard tests/matrix/*.bats)

# `make bench BENCHES=tests/bench/start.sh` runs one.
BENCHES ?= $(filter-out %/common.sh,$(wildcard tests/bench/*.sh))

bench: test-packages
	@$(MAKE) -s $(JOBS) all
	@status=0; for bench in $(BENCHES); do sh $$bench || status=1; done; exit $$status

$(BUILD)/bench/%: $(BUILD)/tests/bench/%.o $(LIBRARY)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -Wl,--as-needed $(LIBS)
