# The release: a static multi-call binary and a tarball for each architecture, and the installer
# that carries them. `make dist-tree-ARCH` stops at the unpacked form, in build/dist/ARCH.

HOST_ARCH := $(shell uname -m)
DIST_ARCHES ?= x86_64 aarch64
DIST = dist
TREES = build/dist
DIST_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/perfpipe-build
# install.sh empties this on a machine that has no static libraries.
STATIC = -static
STRIP ?= strip

SHIPPED_SHARE := $(filter-out share/viewer/%,$(wildcard share/*/* share/*.*))
SHIPPED := $(wildcard bin/collect bin/kubectl-collect lib/sh/*.sh lib/sh/*/*.sh) $(SHIPPED_SHARE)
tarball = $(DIST)/perfpipe-$(VERSION)-linux-$(1).tar.gz

.PHONY: dist dist-tree ALWAYS

GENERATED += build/generated/tool_list.h
build/generated/tool_list.h: ALWAYS
	@mkdir -p $(@D)
	@echo '#define EACH_TOOL(X) $(patsubst %,X(%),$(sort $(TOOLS)))' >$@.$$$$; \
		if cmp -s $@.$$$$ $@; then rm $@.$$$$; else mv $@.$$$$ $@; fi

# Every build links the tools together, which shows at once if two of them define one name.
all: $(BUILD)/perfpipe

$(BUILD)/perfpipe $(BUILD)/perfpipe-static: $(call objects,$(TOOL_SOURCES)) $(LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) $(findstring -static,$(@F)) -o $@ $(filter %.o,$^) \
		-Wl,--whole-archive $(LIBRARY) -Wl,--no-whole-archive,--gc-sections,--as-needed $(LIBS)

# One architecture's tree, with the compiler that this make was given.
dist-tree: $(BUILD)/perfpipe$(STATIC)
	@rm -rf '$(TREE)' && mkdir -p '$(TREE)/bin'
	@cp -R --parents $(SHIPPED) install.sh $(wildcard README.md) '$(TREE)'
	@$(STRIP) -o '$(TREE)/bin/perfpipe' $<
	@for tool in $(TOOLS); do ln -s perfpipe "$(TREE)/bin/$$tool" || exit; done
	@$(if $(STATIC),echo $(ARCH) >'$(TREE)/ARCHITECTURE')
	@chmod -R u+w,go=rX '$(TREE)'

dist-tree-$(HOST_ARCH): ALWAYS
	@$(MAKE) --no-print-directory dist-tree ARCH=$(HOST_ARCH) TREE=$(TREES)/$(HOST_ARCH)

dist-tree-%: $$(GENERATED) ALWAYS
	@root=$$(sh lib/make/sysroot.sh $* '$(DIST_CACHE)' $(LIBS)) && \
	$(MAKE) --no-print-directory dist-tree ARCH=$* TREE=$(TREES)/$* BUILD=build/$* \
		CC=$*-linux-gnu-gcc AR=$*-linux-gnu-ar STRIP=$*-linux-gnu-strip \
		CPPFLAGS="-idirafter $$root/usr/include -idirafter $$root/usr/include/$*-linux-gnu" \
		LDFLAGS="-L$$root/usr/lib/$*-linux-gnu"

$(call tarball,%): dist-tree-%
	@mkdir -p $(@D)
	sh lib/make/pack.sh tarball $(TREES)/$* $@ $(LIBS)

dist: $(foreach arch,$(DIST_ARCHES),$(call tarball,$(arch)))
	sh lib/make/pack.sh installer $(DIST) $(notdir $^)
