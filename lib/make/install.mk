# `make install` for packagers: dynamically linked tools below $(DESTDIR)$(PREFIX).
# The programs find each other and their data in lib/perfpipe; bin holds links to them.

PREFIX ?= /usr/local
TO = $(DESTDIR)$(PREFIX)
SCRIPTS = $(filter bin/%,$(SHIPPED))
PROGRAMS = $(notdir $(SCRIPTS)) $(TOOLS)
MAN_PAGES = $(filter share/man/%,$(SHIPPED))
BASH_COMPLETIONS = $(TO)/share/bash-completion/completions
ZSH_COMPLETIONS = $(TO)/share/zsh/site-functions

.PHONY: install uninstall

install: tools
	install -d '$(TO)/bin' '$(TO)/lib/perfpipe/bin' '$(TO)/share/man/man1' \
		'$(TO)/share/doc/perfpipe' '$(BASH_COMPLETIONS)' '$(ZSH_COMPLETIONS)'
	install -m 755 $(SCRIPTS) $(addprefix $(BIN)/,$(TOOLS)) '$(TO)/lib/perfpipe/bin'
	cp -R --parents $(filter-out bin/% share/man/% share/doc/%,$(SHIPPED)) '$(TO)/lib/perfpipe'
	cp -R $(wildcard README.md) $(filter share/doc/%,$(SHIPPED)) '$(TO)/share/doc/perfpipe'
	chmod -R u+w,go=rX '$(TO)/lib/perfpipe' '$(TO)/share/doc/perfpipe'
	install -m 644 $(MAN_PAGES) '$(TO)/share/man/man1'
	install -m 644 share/completions/_perfpipe '$(ZSH_COMPLETIONS)'
	for name in $(PROGRAMS); do \
		ln -sf "../lib/perfpipe/bin/$$name" '$(TO)/bin' && \
		ln -sf ../../../lib/perfpipe/share/completions/perfpipe.bash \
			'$(BASH_COMPLETIONS)'/"$$name" || exit; \
	done

uninstall:
	rm -f $(foreach name,$(PROGRAMS),'$(TO)/bin/$(name)' '$(BASH_COMPLETIONS)/$(name)') \
		$(patsubst share/man/%,'$(TO)/share/man/man1/%',$(MAN_PAGES)) '$(ZSH_COMPLETIONS)/_perfpipe'
	rm -rf '$(TO)/lib/perfpipe' '$(TO)/share/doc/perfpipe'
