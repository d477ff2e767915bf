# `make deps` installs the Debian packages of packages.txt that are missing.
# With DEPS=build it installs only the first group there, which is what the build needs.
# Without apt it installs nothing, and names what the build lacks.

PACKAGES = $(shell sed $(if $(filter build,$(DEPS)),-e '/^$$/q') -e 's/\#.*//' mk/packages.txt)
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: deps
deps:
ifneq ($(shell command -v apt-get),)
	$(Q)missing=$$(for package in $(PACKAGES); do \
		dpkg-query -Wf '$${Status}' $$package 2>/dev/null | grep -q 'ok installed' || \
			echo $$package; done); \
	[ -z "$$missing" ] || { $(SUDO) apt-get update && $(SUDO) env DEBIAN_FRONTEND=noninteractive \
		apt-get install -y --no-install-recommends $$missing; }
else
	$(if $(filter build,$(DEPS)),,@echo "The tests need your system's packages for those in mk/packages.txt.")
	$(Q)CC=$(call quote,$(CC)) CLANG=$(call quote,$(CLANG)) PKG_CONFIG=$(call quote,$(PKG_CONFIG)) \
		packaging/missing.sh $(LIBRARIES)
endif
