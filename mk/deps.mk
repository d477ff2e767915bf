# `make deps` installs the Debian packages of packages.txt that are missing.
# With DEPS=build it installs only the first group there, which is what the build needs.

PACKAGES = $(shell sed $(if $(filter build,$(DEPS)),-e '/^$$/q') -e 's/\#.*//' mk/packages.txt)
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: deps
deps:
	$(Q)missing=$$(for package in $(PACKAGES); do \
		dpkg-query -Wf '$${Status}' $$package 2>/dev/null | grep -q 'ok installed' || \
			echo $$package; done); \
	[ -z "$$missing" ] || { $(SUDO) apt-get update && $(SUDO) env DEBIAN_FRONTEND=noninteractive \
		apt-get install -y --no-install-recommends $$missing; }
