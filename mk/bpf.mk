# From BPF source to object to the skeleton that embeds it.

BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)
BPF_FLAGS = -target bpf -mcpu=v3 -D__$(HOST)__ -O2 -g -std=gnu11 -Wall -Wextra $(if $(WERROR),-Werror) \
	-fdebug-prefix-map=$(CURDIR)=. $(SYSROOT:%=--sysroot=%) \
	-idirafter $(SYSROOT)/usr/include/$(shell $(CC) -print-multiarch)
SKELETONS := $(patsubst bpf/%.bpf.c,$(BUILD)/generated/%.skel.h,$(wildcard bpf/*.bpf.c))
GENERATED += $(SKELETONS)

$(BUILD)/bpf/%.o: bpf/%.bpf.c $(wildcard bpf/*.h) | $(filter deps,$(MAKECMDGOALS))
	$(call say,BPF,$<)
	$(Q)mkdir -p $(@D) && $(CLANG) $(BPF_FLAGS) -c -o $@.dwarf $<
	$(Q)$(BPFTOOL) gen object $@ $@.dwarf

$(SKELETONS): $(BUILD)/generated/%.skel.h: $(BUILD)/bpf/%.o
	$(call say,SKEL,$@)
	$(Q)mkdir -p $(@D) && $(BPFTOOL) gen skeleton $< name $*_bpf >$@

$(filter $(BUILD)/src/record/bpf/%,$(LIBRARY_OBJECTS)): | $(SKELETONS)
$(BUILD)/tidy/bpf/%.ok: TIDY_FLAGS = $(BPF_FLAGS)
.SECONDARY: $(patsubst bpf/%.bpf.c,$(BUILD)/bpf/%.o,$(wildcard bpf/*.bpf.c))
