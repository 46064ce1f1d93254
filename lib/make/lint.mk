# Linters. Each C file has a stamp, so a second run looks only at what changed.

C_FILES := $(sort $(shell find lib -name '*.[ch]')) $(wildcard tools/*/*.[ch] tests/*/*.[ch] tests/*/*.cc)
TIDY_FILES := $(LIB_SOURCES) $(TOOL_SOURCES) $(wildcard tests/unit/*.c tests/fuzz/*.c tests/bench/*.c)
SH_FILES := $(wildcard bin/collect bin/kubectl-collect install.sh lib/*/*.sh lib/sh/*/*.sh \
	tests/*.sh tests/*/*.sh)
BASH_FILES := $(wildcard .ci/run tests/*/*.bats tests/*/*.bash share/*/*.bash)

.PHONY: lint lint-c lint-sh lint-man lint-gate format

# A fragment adds its own linter with `lint: lint-NAME`.
lint: lint-c lint-sh lint-man lint-gate

lint-c: $(patsubst %,build/lint/%.ok,$(TIDY_FILES))
	clang-format --dry-run --Werror $(C_FILES)

build/lint/%.c.ok: %.c .clang-tidy | $$(GENERATED)
	@mkdir -p $(@D)
	@$(CC) $(BASE_FLAGS) -Werror -fsyntax-only $<
	@clang-tidy --quiet $< -- $(BASE_FLAGS) >$@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@

lint-sh:
	shellcheck --shell=sh $(SH_FILES)
	$(if $(BASH_FILES),shellcheck $(BASH_FILES))
	shfmt -d $(SH_FILES) $(BASH_FILES)

lint-man:
	$(if $(wildcard share/man/*.1),mandoc -T lint -W warning share/man/*.1)

lint-gate:
	sh lib/make/gate.sh lib/make/gate.allowed

format:
	clang-format -i $(C_FILES)
	shfmt -w $(SH_FILES) $(BASH_FILES)
