# The pages' HTML, CSS and JavaScript, which sources take in with EMBED_TEXT.

ASSETS := $(sort $(shell find src -name '*.html' -o -name '*.css' -o -name '*.js'))

$(patsubst %.c,$(BUILD)/%.o,$(shell grep -l EMBED_TEXT $(SOURCES))): $(ASSETS)

# Debian's eslint keeps its modules where only Debian's own Node.js looks.
.PHONY: lint-javascript
lint: lint-javascript
lint-javascript:
	$(Q)NODE_PATH=/usr/share/nodejs:/usr/lib/nodejs eslint --max-warnings 0 --format unix \
		$(filter %.js,$(ASSETS))
