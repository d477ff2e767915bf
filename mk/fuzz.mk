# Checks under ASan and UBSan, which share one build by clang. docs/testing.md describes them.
#   make test-sanitized   the unit tests, and each fuzzer on its seeds and past findings
#   make fuzz             runs the FUZZERS for FUZZ_SECONDS each; -j runs several at once

FUZZERS ?= $(patsubst tests/fuzz/%_fuzzer.c,%,$(wildcard tests/fuzz/*_fuzzer.c))
FUZZ_SECONDS ?= 600
FUZZ_FLAGS ?= -timeout=25 -rss_limit_mb=2048 -malloc_limit_mb=256 -print_final_stats=1
SANITIZED := $(BUILD)/sanitized
SANITIZED_MAKE = $(MAKE) --no-print-directory BUILD=$(SANITIZED) CC=$(CLANG) \
	SANITIZE=address,undefined CFLAGS='-O1 -g -fno-omit-frame-pointer -fsanitize=fuzzer-no-link'

.PHONY: test-sanitized fuzz
test-sanitized:
	$(Q)+$(SANITIZED_MAKE) run-unit-tests $(FUZZERS:%=replay-%)

fuzz:
	$(Q)+$(SANITIZED_MAKE) $(FUZZERS:%=fuzz-%)

# The rest is for SANITIZED_MAKE.

WRAPPED := open
$(BUILD)/fuzz/bolt_fuzzer: WRAPPED += bolt_map_find
$(BUILD)/fuzz/target_fuzzer: WRAPPED += file_read detour_keeper_start lender_map

$(FUZZERS:%=$(BUILD)/fuzz/%_fuzzer): $(BUILD)/fuzz/%: $(BUILD)/tests/fuzz/%.o \
		$(BUILD)/tests/fuzz/fuzz.o $(BUILD)/internal.a
	$(call say,LINK,$@)
	$(Q)mkdir -p $(@D) && $(CC) $(ALL_LDFLAGS) -fsanitize=fuzzer $(WRAPPED:%=-Wl,--wrap=%) \
		-o $@ $^ $(ALL_LDLIBS)

$(BUILD)/fuzz/seeds.ok: tests/fuzz/seeds.py
	$(call say,SEEDS,$(@D)/seeds)
	$(Q)mkdir -p $(@D) && cd $(@D) && UCOV_BUILD=$(abspath $(dir $(BUILD))) \
		PYTHONPATH=$(CURDIR)/tests/e2e $(PYTHON) $(abspath $<)
	$(Q)touch $@

FUZZER_INPUTS = seeds/$* $(abspath $(wildcard tests/fuzz/findings/$*))

.PHONY: run-unit-tests $(FUZZERS:%=replay-%) $(FUZZERS:%=fuzz-%)
run-unit-tests: $(BUILD)/unit-tests
	$(Q)UCOV_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest -q tests/e2e/test_unit.py

$(FUZZERS:%=replay-%): replay-%: $(BUILD)/fuzz/%_fuzzer $(BUILD)/fuzz/seeds.ok
	$(call say,REPLAY,$*)
	$(Q)cd $(<D) && ./$(<F) $(FUZZ_FLAGS) -runs=0 -artifact_prefix=$*- $(FUZZER_INPUTS) \
		2>$*.replay.log || { cat $*.replay.log; exit 1; }

$(FUZZERS:%=fuzz-%): fuzz-%: $(BUILD)/fuzz/%_fuzzer $(BUILD)/fuzz/seeds.ok
	$(call say,FUZZ,$(<D)/$*.log)
	$(Q)cd $(<D) && mkdir -p corpus/$* && ./$(<F) $(FUZZ_FLAGS) -max_total_time=$(FUZZ_SECONDS) \
		-artifact_prefix=$*- corpus/$* $(FUZZER_INPUTS) 2>$*.log || { tail -n 80 $*.log; exit 1; }
