# `make demo` runs examples/first-report in a temporary folder. Under sudo that folder is root's, so
# ucov must not hand the run back to the user.

.PHONY: demo
demo: all
	$(Q)folder=$$(mktemp -d) && trap 'rm -r "$$folder"' EXIT && cd "$$folder" && \
		env -u SUDO_UID -u SUDO_GID UCOV=$(call quote,$(abspath $(BUILD))/ucov) \
		$(call quote,$(CURDIR)/examples/first-report/run.sh)
	@printf '\n%s\n  %s\n' 'Now try a program of your own, even a stripped one:' \
		'$(BUILD)/ucov record -- PROGRAM ARGUMENT... ; $(BUILD)/ucov report'
