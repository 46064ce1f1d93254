# `make test` runs every suite; `make test SUITES=tests/start.bats` runs one.

SUITES ?= $(wildcard tests/*.bats)

.PHONY: test test-large bench

test: test-packages
	@$(MAKE) -s $(JOBS) all units fuzzers
	@sh tests/run.sh $(SUITES)

test-large: test-packages
	@$(MAKE) -s $(JOBS) all
	@BATS_TEST_TIMEOUT=1800 sh tests/run.sh $(wildcard tests/large/*.bats)

# `make bench BENCHES=tests/bench/start.sh` runs one.
BENCHES ?= $(filter-out %/common.sh,$(wildcard tests/bench/*.sh))

bench: test-packages
	@$(MAKE) -s $(JOBS) all
	@status=0; for bench in $(BENCHES); do sh $$bench || status=1; done; exit $$status

$(BUILD)/bench/%: $(BUILD)/tests/bench/%.o $(LIBRARY)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -Wl,--as-needed $(LIBS)
