# C unit and property tests, built with ASan and UBSan. They share the fuzzers' objects.

SANITIZE = -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
UNITS := $(patsubst tests/unit/%.c,%,$(wildcard tests/unit/*.c))

.PHONY: units

units: | $$(GENERATED)
	@$(MAKE) $(FUZZ_BUILD) $(addprefix build/fuzzing/unit/,$(UNITS))

$(BUILD)/unit/%: $(BUILD)/tests/unit/%.o $(LIBRARY)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -Wl,--as-needed $(LIBS)
