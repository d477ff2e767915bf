# From BPF source to object. NAME.bpf.inc lists its bytes for an array, which libbpf opens.

# -g gives the BTF that describes the maps. It also names files, and those names are kept relative.
BPF_FLAGS = -target bpf -mcpu=v3 -D__$(HOST)__ -O2 -g -std=gnu11 -Wall -Wextra $(if $(WERROR),-Werror) \
	-fdebug-compilation-dir=. -fdebug-prefix-map=$(SYSROOT)/usr/= $(SYSROOT:%=--sysroot=%) \
	-idirafter $(SYSROOT)/usr/include/$(shell $(CC) -print-multiarch)
BPF_PROGRAMS := $(patsubst bpf/%.c,$(BUILD)/generated/%.inc,$(wildcard bpf/*.bpf.c))
GENERATED += $(BPF_PROGRAMS)

$(BPF_PROGRAMS): $(BUILD)/generated/%.inc: bpf/%.c $(wildcard bpf/*.h) \
		| $(filter deps,$(MAKECMDGOALS))
	$(call say,BPF,$<)
	$(Q)mkdir -p $(@D) && $(CLANG) $(BPF_FLAGS) -c -o $@.o $<
	$(Q)$(call list_bytes,$@.o) >$@

$(filter $(BUILD)/src/record/bpf/%,$(LIBRARY_OBJECTS)): | $(BPF_PROGRAMS)
$(BUILD)/tidy/bpf/%.ok: TIDY_FLAGS = $(BPF_FLAGS)
