# `make test-kernels` runs end-to-end tests on Debian's kernels under QEMU. KERNELS names some of
# the machines in tests/kernels/run.py; TESTS='-k name' selects tests. test-kernels-short is CI's.
# `make run-arm64 SCRIPT=FILE` runs a shell script in the arm64 machine, as root and as a plain
# user. WHO=root or WHO=user chooses one.

.PHONY: test-kernels test-kernels-short arm64 run-arm64
arm64:
	$(Q)+$(MAKE) --no-print-directory CROSS=arm64 BUILD=$(BUILD)/arm64

test-kernels test-kernels-short: all $(if $(filter arm64%,$(or $(KERNELS),arm64)),arm64)
	$(Q)UCOV_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e $(PYTHON) tests/kernels/run.py \
		$(if $(filter %-short,$@),--short) $(addprefix --machine ,$(KERNELS)) -- $(TESTS)

run-arm64: arm64
	$(Q)UCOV_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e $(PYTHON) tests/kernels/script.py \
		$(addprefix --as ,$(WHO)) -- '$(SCRIPT)'
