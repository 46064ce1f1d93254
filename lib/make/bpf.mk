# offcpurec's BPF program, as an array in a header. It is fitted to the kernel when it is loaded,
# and one object serves every little-endian architecture.

CLANG ?= clang
# With -target bpf, clang does not look where Debian keeps asm/types.h.
BPF_FLAGS = -target bpfel -O2 -g -fdebug-prefix-map=$(CURDIR)=. -Wall -Wextra -Wno-unused-parameter \
	$(addprefix -idirafter ,$(wildcard /usr/include/$(shell uname -m)-linux-*))

GENERATED += build/generated/offcpurec_bpf.h

build/generated/offcpurec.bpf.o: tools/offcpurec/waits.bpf.c tools/offcpurec/kernel.bpf.h \
		tools/offcpurec/protocol.h
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -c -o $@ $<

build/generated/offcpurec_bpf.h: build/generated/offcpurec.bpf.o
	@od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@

.PHONY: lint-bpf

lint: lint-bpf

lint-bpf:
	$(CLANG) $(BPF_FLAGS) -Werror -fsyntax-only tools/offcpurec/waits.bpf.c
