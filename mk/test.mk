# `make test` runs the unit tests and the end-to-end tests. TESTS='-k name' selects some.

# Many tests wait for the kernel, so there is one job more than cores. 0 runs them in one process.
TEST_JOBS ?= $(shell echo $$(($$(nproc) + 1)))

UNIT_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/unit/*.c))

$(BUILD)/unit-tests: $(UNIT_OBJECTS) $(BUILD)/internal.a
	$(call say,LINK,$@)
	$(Q)$(CC) $(ALL_LDFLAGS) -o $@ $^ $(ALL_LDLIBS)

.PHONY: test bench
test: all $(BUILD)/unit-tests
	$(Q)UCOV_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest -q -n $(TEST_JOBS) --dist loadfile $(TESTS)

# Each tests/bench/bench_*.py prints its ratios. BENCH=name runs one.
bench: all
	$(Q)status=0; for script in tests/bench/bench_$(or $(BENCH),*).py; do \
		UCOV_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e $(PYTHON) $$script || status=1; \
	done; exit $$status
