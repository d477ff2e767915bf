# Code that runs inside a target: each src/inject/target/NAME.c becomes a freestanding shared
# object, and NAME.inc lists its bytes for an array.

INJECTED := $(patsubst src/inject/target/%.c,$(BUILD)/generated/%.inc,$(wildcard src/inject/target/*.c))
GENERATED += $(INJECTED)
INJECT_FLAGS := -std=gnu11 -O2 -fPIC -ffreestanding -fno-stack-protector -fvisibility=hidden \
	-shared -nostdlib -s -Wl,-z,defs,-z,noexecstack,-z,noseparate-code

$(INJECTED): $(BUILD)/generated/%.inc: src/inject/target/%.c $(wildcard src/inject/*.h src/inject/target/*.h) \
		| $(filter deps,$(MAKECMDGOALS))
	$(call say,INJECT,$<)
	$(Q)mkdir -p $(@D) && $(CC) -D_GNU_SOURCE -Isrc $(WARNINGS) $(INJECT_FLAGS) -o $@.so $<
	$(Q)od -An -v -tu1 $@.so | sed 's/[0-9][0-9]*/&,/g' >$@

$(filter $(BUILD)/src/inject/%,$(LIBRARY_OBJECTS)): | $(INJECTED)
