# `make test-kernels` runs end-to-end tests on Debian's kernels under QEMU. KERNELS names some of
# the machines in tests/kernels/run.py; TESTS='-k name' selects tests. test-kernels-short is CI's.

.PHONY: test-kernels test-kernels-short
test-kernels test-kernels-short: all
	$(Q)UCOV_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e $(PYTHON) tests/kernels/run.py \
		$(if $(filter %-short,$@),--short) $(addprefix --machine ,$(KERNELS)) -- $(TESTS)
