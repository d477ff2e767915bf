# `make lint` checks format and runs the linters; `make format` rewrites the C files.

LINT_FOLDERS := $(wildcard bpf include src tests examples)
C_FILES := $(sort $(shell find $(LINT_FOLDERS) -name '*.[ch]' -o -name '*.cpp'))
PYTHON_FILES := $(sort $(shell find $(LINT_FOLDERS) -name '*.py'))
TYPED_PYTHON_FILES := $(filter-out tests/e2e/test_% %/conftest.py,$(PYTHON_FILES))
SHELL_FILES := .ci/run tests/kernels/init $(shell find $(LINT_FOLDERS) -name '*.sh')
TIDY_STAMPS := $(patsubst %,$(BUILD)/tidy/%.ok,$(filter %.c %.cpp,$(C_FILES)))

# The shallow analyser keeps a full check within CI's time limit.
TIDY_FLAGS = $(ALL_CPPFLAGS) $(if $(filter %.c,$<),-std=gnu11) \
	-Xclang -analyzer-config -Xclang mode=shallow

$(BUILD)/tidy/src/arch/%.ok: TIDY_FLAGS += \
	$(if $(findstring /host/,$<),--target=$(word 3,$(subst /, ,$<))-linux-gnu)

$(BUILD)/tidy/tests/programs/aarch64/sleeps.c.ok: TIDY_FLAGS += --target=aarch64-linux-gnu

.PHONY: lint lint-format lint-scripts format
lint: lint-format lint-scripts $(TIDY_STAMPS)

lint-format:
	$(Q)clang-format --dry-run --Werror $(C_FILES)

lint-scripts:
	$(Q)shellcheck $(SHELL_FILES)
	$(Q)$(PYTHON) -m flake8 $(PYTHON_FILES)
	$(Q)$(PYTHON) -m mypy --cache-dir $(BUILD)/mypy $(TYPED_PYTHON_FILES)

.SECONDEXPANSION:
$(BUILD)/tidy/%.ok: % .clang-tidy | $$(GENERATED)
	$(call say,TIDY,$<)
	$(Q)mkdir -p $(@D)
	$(Q)clang-tidy --quiet $< -- $(TIDY_FLAGS) >$@.log 2>&1 || { cat $@.log; exit 1; }
	$(Q)touch $@

format:
	$(Q)clang-format -i $(C_FILES)
