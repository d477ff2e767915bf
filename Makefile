# Builds build/ucov. Other jobs live in mk/, one file each.
#   V=1 shows commands, WERROR=1 makes warnings errors, SANITIZE=address,undefined instruments,
#   CROSS=arm64 builds for AArch64.

VERSION := 0.2.0
BUILD ?= build$(CROSS:%=/%)
CFLAGS ?= -O2 -g
CLANG ?= clang
PKG_CONFIG ?= pkg-config
PYTHON ?= /usr/bin/python3
Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-7s %s\n' '$1' $(call quote,$2))
# One word for the shell, whatever it holds.
quote = '$(subst ','\'',$1)'
# Prints a file as the initialiser of an array of bytes.
list_bytes = od -An -v -tu1 $1 | sed 's/[0-9][0-9]*/&,/g'

.DEFAULT_GOAL := all
include mk/cross.mk
# The architecture that ucov is to run on. Only its own src/arch/*/host is built.
HOST := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null || uname -m)))

LIBRARIES := libbpf libelf libdw capstone libzstd libxxhash liblzma
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla -Wstrict-prototypes \
	-Wmissing-prototypes -Wwrite-strings $(if $(WERROR),-Werror)
SANITIZER_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)

# Expanded on use, so that `make deps all` sees the packages that it has just installed.
ALL_CPPFLAGS = -D_GNU_SOURCE -DUCOV_VERSION='"$(VERSION)"' -Isrc -Iinclude -Ibpf \
	-isystem $(BUILD)/generated \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(LIBRARIES))) $(CPPFLAGS)
ALL_CFLAGS = -std=gnu11 -fPIC -fvisibility=hidden -pthread $(WARNINGS) $(SANITIZER_FLAGS) $(CFLAGS)
ALL_LDFLAGS = -pthread $(SANITIZER_FLAGS) $(LDFLAGS)
ALL_LDLIBS = $(shell $(PKG_CONFIG) --libs $(LIBRARIES)) -liberty -lm $(LDLIBS)

SOURCES := $(sort $(shell find src -name '*.c' -not -path 'src/inject/target/*' \
	\( -not -path 'src/arch/*/host/*' -o -path 'src/arch/$(HOST)/*' \)))
CLI_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(filter src/cli/%,$(SOURCES)))
LIBRARY_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(filter-out src/cli/%,$(SOURCES)))

.DELETE_ON_ERROR:
.PHONY: all clean
all: $(BUILD)/ucov

# From objects, not the archive, so that two functions of one name are an error.
$(BUILD)/ucov: $(CLI_OBJECTS) $(LIBRARY_OBJECTS)
	$(call say,LINK,$@)
	$(Q)$(CC) $(ALL_LDFLAGS) -o $@ $^ $(ALL_LDLIBS)

$(BUILD)/internal.a: $(LIBRARY_OBJECTS)
	$(call say,AR,$@)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/%.o: %.c Makefile | $(filter deps,$(MAKECMDGOALS))
	$(call say,CC,$<)
	$(Q)mkdir -p $(@D) && $(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MD -MP -c -o $@ $<

clean:
	$(Q)rm -rf $(BUILD)

# GENERATED lists what must exist before the sources can be checked; mk/ files add to it.
GENERATED :=
include $(filter-out mk/cross.mk,$(sort $(wildcard mk/*.mk)))
-include $(shell find $(BUILD)/src $(BUILD)/tests -name '*.d' 2>/dev/null)
