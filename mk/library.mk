# libucov, static and shared. Either shows only the symbols of include/ucov.h.

OBJCOPY ?= objcopy
SONAME := libucov.so.1
API_OBJECTS := $(filter $(BUILD)/src/api/%,$(LIBRARY_OBJECTS))

all: $(BUILD)/libucov.a $(BUILD)/libucov.so

# One object with what the API needs, so that internal names can be local and clash with no user's.
$(BUILD)/libucov.o: $(API_OBJECTS) $(BUILD)/internal.a
	$(call say,LINK,$@)
	$(Q)$(CC) -r -nostdlib -o $@ $^
	$(Q)$(OBJCOPY) --wildcard --keep-global-symbol='ucov_*' $@

$(BUILD)/libucov.a: $(BUILD)/libucov.o
	$(call say,AR,$@)
	$(Q)rm -f $@ && $(AR) rcs $@ $<

$(BUILD)/$(SONAME): $(BUILD)/libucov.o src/api/ucov.map
	$(call say,LINK,$@)
	$(Q)$(CC) -shared $(ALL_LDFLAGS) -Wl,-soname,$(SONAME),--version-script,src/api/ucov.map \
		-Wl,--as-needed $(if $(SANITIZE),,-z defs) -o $@ $< $(ALL_LDLIBS)

$(BUILD)/libucov.so: $(BUILD)/$(SONAME)
	$(Q)ln -sf $(SONAME) $@
