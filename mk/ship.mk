# `make install` and `make uninstall`, with PREFIX and DESTDIR; `make deb` builds a package.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
SHELL_FILES += $(wildcard packaging/*.sh packaging/*.bash)

# Calls $1 with the mode, the source, the folder and the name of each file that is installed.
define each_installed
$(call $1,755,$(BUILD)/ucov,$(BINDIR),ucov)
$(call $1,644,$(BUILD)/$(SONAME),$(LIBDIR),$(SONAME))
$(call $1,644,$(BUILD)/libucov.a,$(LIBDIR),libucov.a)
$(call $1,644,/dev/null,$(LIBDIR)/pkgconfig,ucov.pc)
$(call $1,644,include/ucov.h,$(INCLUDEDIR),ucov.h)
$(call $1,644,$(BUILD)/ucov.1,$(DATADIR)/man/man1,ucov.1)
$(call $1,644,packaging/completion.bash,$(DATADIR)/bash-completion/completions,ucov)
endef
staged = $(call quote,$(DESTDIR)$1)
install_file = $(Q)install -D -m $1 $2 $(call staged,$3/$4)
remove_file = $(Q)rm -f $(call staged,$3/$4)
# The loader finds a library in /usr/local/lib only through its cache.
refresh_loader = $(Q)$(if $(DESTDIR)$(SUDO)$(filter-out /usr%,$(LIBDIR)),:,/sbin/ldconfig || :)

.PHONY: install uninstall deb
all: $(BUILD)/ucov.1

$(BUILD)/ucov.1: $(BUILD)/ucov $(wildcard packaging/manual*)
	$(call say,MAN,$@)
	$(Q)packaging/manual.sh $(EMULATOR) $< >$@

install: all
	$(call say,INSTALL,$(DESTDIR)$(PREFIX))
	$(call each_installed,install_file)
	$(Q)ln -sf $(SONAME) $(call staged,$(LIBDIR)/libucov.so)
	$(Q)packaging/pkgconfig.sh $(call quote,$(PREFIX)) $(call quote,$(LIBDIR)) \
		$(call quote,$(INCLUDEDIR)) $(VERSION) \
		$(call quote,$(filter-out $(if $(CROSS),-L%),$(ALL_LDLIBS))) \
		>$(call staged,$(LIBDIR)/pkgconfig/ucov.pc)
	$(refresh_loader)

uninstall:
	$(call each_installed,remove_file)
	$(Q)rm -f $(call staged,$(LIBDIR)/libucov.so)
	$(refresh_loader)

deb: all
	$(Q)rm -rf $(BUILD)/deb
	$(Q)umask 022 && $(MAKE) --no-print-directory install DESTDIR=$(BUILD)/deb/debian/ucov \
		PREFIX=/usr LIBDIR=/usr/lib/$(HOST)-linux-gnu
	$(Q)packaging/deb.sh $(BUILD) $(VERSION) $(HOST)-linux-gnu
