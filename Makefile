# `make` builds; the other targets are in lib/make, one topic a file.

VERSION := $(shell sed -n 's/^VERSION=//p' bin/collect)

BUILD ?= build/native
BIN ?= bin
CFLAGS ?= -O2 -g -fno-omit-frame-pointer
WARNINGS = -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes
BASE_FLAGS = -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DPERFPIPE_VERSION='"$(VERSION)"' \
	-Ilib -Ibuild/generated $(WARNINGS)
LIBS = -ldw -lbpf -lelf -lpfm -lminizip -ljansson -lxxhash -lzstd -liberty -lz -llzma -lbz2 \
	-lpthread -lm

TOOLS := $(patsubst tools/%/main.c,%,$(wildcard tools/*/main.c))
LIB_SOURCES := $(filter-out %.bpf.c,$(sort $(shell find lib -name '*.c')))
TOOL_SOURCES := $(filter-out %.bpf.c,$(wildcard tools/*/*.c))
objects = $(patsubst %.c,$(BUILD)/%.o,$(1))
LIBRARY = $(BUILD)/libperfpipe.a
PERCENT = %

.PHONY: all tools clean
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:

all: tools collect

tools: $(addprefix $(BIN)/,$(TOOLS))

collect:
	ln -sf bin/collect $@

# A fragment that generates a header adds it to GENERATED.
include $(sort $(wildcard lib/make/*.mk))

$(BUILD)/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(LIBRARY): $(call objects,$(LIB_SOURCES))
	@rm -f $@
	@$(AR) qcsT $@ $^

# A tool's entry is NAME_main, so that the release can link them all into one binary.
$(addprefix $(BIN)/,$(TOOLS)): $(BIN)/%: \
		$$(call objects,$$(filter tools/$$*/$$(PERCENT),$(TOOL_SOURCES))) $(LIBRARY)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--defsym=main=$*_main -o $@ $^ -Wl,--as-needed $(LIBS)

clean:
	rm -rf build dist collect $(addprefix bin/,$(TOOLS))

-include $(wildcard $(patsubst %.c,$(BUILD)/%.d,$(LIB_SOURCES) $(TOOL_SOURCES)) $(BUILD)/tests/*/*.d)
