# What a fresh machine needs. Plain `make` only names it; demo, test and lint install it.

PACKAGES = sh lib/make/packages.sh
PACKAGE_LISTS = lib/make/build.list $(wildcard tests/packages/*.list)
# For a sub-make, unless the user chose a number of jobs.
JOBS = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: build-packages test-packages all-packages demo

GENERATED += build/generated/checked

# Nothing is compiled before the check has had its say.
$(BPF_OBJECTS): | build/generated/checked

build/generated/checked: lib/make/build.list
	@CC='$(CC)' $(PACKAGES) check $<
	@mkdir -p $(@D) && touch $@

build-packages:
	@$(PACKAGES) install lib/make/build.list

test-packages:
	@$(PACKAGES) install $(PACKAGE_LISTS)

all-packages:
	@$(PACKAGES) install-all $(PACKAGE_LISTS)

demo: build-packages
	@echo "make: building" >&2
	@$(MAKE) -s $(JOBS) all build/demo/hot
	./collect start demo --force -- build/demo/hot 3 2>&1
	@echo "Next: ./collect view demo.trace.zip --format html --output demo.html"

build/demo/hot: tests/workloads/hot.c
	@mkdir -p $(@D)
	$(CC) -O2 -g -fno-omit-frame-pointer -pthread -o $@ $<
