# A floor of lib uses only those below it.

.PHONY: lint-floors

lint: lint-floors

lint-floors:
	@awk -f lib/make/floors.awk $(shell find lib -name '*.[ch]')
