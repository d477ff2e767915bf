# `make CROSS=arm64` builds for AArch64 in build/arm64. It takes Debian's cross compiler, and the
# libraries from Debian's arm64 packages, which it unpacks there and does not install.

ifdef CROSS
ifneq ($(CROSS),arm64)
$(error CROSS=$(CROSS) is not known. Use CROSS=arm64)
endif
SYSROOT := $(abspath $(BUILD)/debian/root)
CC := aarch64-linux-gnu-gcc --sysroot=$(SYSROOT)
AR := aarch64-linux-gnu-ar
OBJCOPY := aarch64-linux-gnu-objcopy
PKG_CONFIG := PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) \
	PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/aarch64-linux-gnu/pkgconfig pkg-config
EMULATOR := qemu-aarch64 -L $(SYSROOT)

# make renews a file that it includes before all else, and then starts again.
ifeq ($(filter clean deps,$(MAKECMDGOALS)),)
include $(BUILD)/debian/ready.mk
endif
$(BUILD)/debian/ready.mk:
	$(call say,FETCH,$(SYSROOT))
	$(Q)packaging/sysroot.sh $(CROSS) $(@D) libc6-dev \
		$$(sed -n '/^$$/q; /^lib.*-dev$$/p' mk/packages.txt)
	$(Q)touch $@
endif
