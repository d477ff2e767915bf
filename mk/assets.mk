# The pages' HTML, CSS and JavaScript, which sources take in with EMBED_TEXT.

ASSETS := $(sort $(shell find src -name '*.html' -o -name '*.css' -o -name '*.js'))

$(patsubst %.c,$(BUILD)/%.o,$(shell grep -l EMBED_TEXT $(SOURCES))): $(ASSETS)
