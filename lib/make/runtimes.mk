# Only lib/runtime and the two .NET tools know a particular runtime. perfcollect.sh is exempt, since
# it only offers perfcollect's options.

.PHONY: lint-runtimes

lint: lint-runtimes

lint-runtimes:
	@sh lib/make/lint-runtimes.sh bin/collect bin/kubectl-collect \
		$(filter-out lib/runtime/% tools/dotnetrec/% tools/dotnetfmt/% %/perfcollect.sh, \
		$(shell find lib tools -name '*.[ch]') $(shell find lib/sh -name '*.sh'))
