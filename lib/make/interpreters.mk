# Every tool that takes --process carries the table of interpreters.

GENERATED += build/generated/interpreters.inc

build/generated/interpreters.inc: share/interpreters.tsv
	@mkdir -p $(@D)
	awk -F '\t' '!/^#/ && NF { printf "{\"%s\", \"%s\", \"%s\", \"%s\", \"%s\"},\n", $$1, $$2, $$3, $$4, $$5 }' \
		$< >$@
