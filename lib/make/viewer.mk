# The HTML viewer, which stackfmt holds as one page, and its linters.

# In the order of their imports.
VIEWER_SCRIPTS = $(patsubst %,share/viewer/%.js,address data text selection tree flame table \
	neighbours timeline pickers lanes summary main)
VIEWER_TOOLS = tests/viewer/node_modules/.bin

build/generated/viewer_page.h: lib/make/viewer.sh share/viewer/index.html share/viewer/style.css \
		$(VIEWER_SCRIPTS)
	@mkdir -p $(@D)
	sh $^ >$@

GENERATED += build/generated/viewer_page.h

.PHONY: lint-viewer

lint: lint-viewer

lint-viewer: $(VIEWER_TOOLS)/tsc
	$(VIEWER_TOOLS)/eslint --config tests/viewer/eslint.config.js share/viewer tests/viewer
	$(VIEWER_TOOLS)/tsc --project tests/viewer

$(VIEWER_TOOLS)/tsc: tests/viewer/package-lock.json
	@echo 'make: installing eslint and tsc into tests/viewer/node_modules' >&2
	cd tests/viewer && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
	@touch $@
