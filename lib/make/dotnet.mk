# dotnetrec carries its table of event sets, so that it works wherever it is copied.

GENERATED += build/generated/dotnet-events.inc

build/generated/dotnet-events.inc: share/dotnet-events.tsv
	@mkdir -p $(@D)
	awk -F '\t' '!/^#/ && NF { printf "{\"%s\", %d, \"%s\", \"%s\"},\n", $$1, $$2 == "yes", $$3, $$4 }' \
		$< >$@
