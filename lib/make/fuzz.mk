# libFuzzer targets, under ASan and UBSan. `make fuzz` runs each for five minutes, and
# `make fuzz-NAME FUZZ_SECONDS=10` runs one.

FUZZERS := $(patsubst tests/fuzz/%.c,%,$(wildcard tests/fuzz/*.c))
FUZZ_SECONDS ?= 300
FUZZ_BUILD = --no-print-directory BUILD=build/fuzzing CC=clang \
	CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link'

.PHONY: fuzz fuzzers

fuzz: $(addprefix fuzz-,$(FUZZERS))

fuzzers: | $$(GENERATED)
	@$(MAKE) $(FUZZ_BUILD) $(addprefix build/fuzzing/fuzz/,$(FUZZERS))

fuzz-%: all
	@$(MAKE) $(FUZZ_BUILD) -s build/fuzzing/fuzz/$*
	@sh tests/fuzz/run.sh $* $(FUZZ_SECONDS) build/fuzzing/corpus/$*

$(BUILD)/fuzz/%: $(BUILD)/tests/fuzz/%.o $(LIBRARY)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $(filter %.o,$^) $(LIBRARY) \
		-Wl,--as-needed $(LIBS)
