# Programs that give the tests a second opinion. A suite builds the one that it needs.

lint-c: $(patsubst %,build/lint/%.ok,$(wildcard tests/oracles/*.c))

$(BUILD)/oracles/%: $(BUILD)/tests/oracles/%.o $(LIBRARY)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -Wl,--as-needed $(LIBS)
