# The BPF programs, each as an array in a header. They are fitted to the kernel when they are loaded,
# and one object serves every little-endian architecture.

CLANG ?= clang
# With -target bpf, clang does not look where Debian keeps asm/types.h.
BPF_FLAGS = -target bpfel -O2 -g -fdebug-prefix-map=$(CURDIR)=. -Wall -Wextra -Wno-unused-parameter -Ilib \
	$(addprefix -idirafter ,$(wildcard /usr/include/$(shell uname -m)-linux-*))

BPF_SOURCES := $(wildcard lib/record/bpf/*.bpf.c)
BPF_OBJECTS := $(BPF_SOURCES:lib/record/bpf/%.c=build/generated/%.o)
GENERATED += $(BPF_OBJECTS:.bpf.o=_bpf.h)

$(BPF_OBJECTS): build/generated/%.o: lib/record/bpf/%.c $(wildcard lib/record/bpf/*.bpf.h) \
		$(wildcard lib/record/bpf/*protocol.h) lib/runtime/script/chain.h lib/runtime/script/table.h
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -c -o $@ $<

build/generated/%_bpf.h: build/generated/%.bpf.o
	@od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@

.PHONY: lint-bpf

lint: lint-bpf

lint-bpf:
	$(CLANG) $(BPF_FLAGS) -Werror -fsyntax-only $(BPF_SOURCES)
