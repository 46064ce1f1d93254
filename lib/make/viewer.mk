# The HTML viewer, which stackfmt holds as one page.

# In the order of their imports.
VIEWER_SCRIPTS = $(patsubst %,share/viewer/%.js,data text selection tree flame table timeline \
	summary main)
VIEWER_SCRIPTS := $(wildcard $(VIEWER_SCRIPTS))

build/generated/viewer_page.h: lib/make/viewer.sh share/viewer/index.html share/viewer/style.css \
		$(VIEWER_SCRIPTS)
	@mkdir -p $(@D)
	sh $^ >$@

GENERATED += build/generated/viewer_page.h
