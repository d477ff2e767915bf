# Code that runs inside a target: each src/inject/target/NAME.c, with the files of the folder NAME,
# becomes a freestanding shared object, and NAME.inc lists its bytes for an array.

INJECTED := $(patsubst src/inject/target/%.c,$(BUILD)/generated/%.inc,$(wildcard src/inject/target/*.c))
GENERATED += $(INJECTED)
INJECT_FLAGS := -std=gnu11 -O2 -fPIC -ffreestanding -fno-stack-protector -fvisibility=hidden \
	-shared -nostdlib -s -Wl,-z,defs,-z,noexecstack,-z,noseparate-code
# There is no libgcc to call.
INJECT_FLAGS += $(if $(findstring aarch64,$(HOST)),-mno-outline-atomics)

# It runs between two instructions of the program, and saves no vector register.
$(BUILD)/generated/comparison_logger.inc: INJECT_FLAGS += -mgeneral-regs-only

$(INJECTED): $(BUILD)/generated/%.inc: src/inject/target/%.c \
		$(wildcard src/arch/*.h src/inject/*.h src/inject/target/*.h src/inject/target/*/*) \
		| $(filter deps,$(MAKECMDGOALS))
	$(call say,INJECT,$<)
	$(Q)mkdir -p $(@D) && $(CC) -D_GNU_SOURCE -Isrc $(WARNINGS) $(INJECT_FLAGS) -o $@.so $< \
		$(wildcard src/inject/target/$*/*.c)
	$(Q)$(call list_bytes,$@.so) >$@

$(filter $(BUILD)/src/inject/%,$(LIBRARY_OBJECTS)): | $(INJECTED)
