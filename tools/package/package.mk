# Included by the Makefile: installing, the Debian package and the tarball, and their trials on
# bare systems. See docs/install.md.

VERSION := $(shell grep -rhoP --include='*.h' 'define SUPERDBI_VERSION "\K[^"]+' master)
DEB := $(BUILD)/superdbi_$(VERSION)_amd64.deb
TARBALL := $(BUILD)/superdbi-$(VERSION)-linux-x86_64.tar.gz
DIST_KIT := $(BUILD)/dist/kit

# Named one by one, since the build may hold what an older version left there.
INSTALLED = $(BUILD)/bin/superdbi $(HELPERS) $(PROBE_LIBRARY) $(TOOLS) $(PLUGINS) $(KIT) $(PIN_KIT)
INSTALL_TO = tools/package/install.sh $(BUILD) $(1) $(INSTALLED:$(BUILD)/%=%)

# zsh and dash leave the ~ in PREFIX=~/.local, and in quotes it would name a new folder.
DESTINATION := $(DESTDIR)$(PREFIX)
ifneq ($(filter ~ ~/%,$(firstword $(DESTINATION))),)
DESTINATION := $(HOME)$(DESTINATION:~%=%)
endif

ifneq ($(filter test-debian test-deb test-dist,$(MAKECMDGOALS)),)
PACKAGES += debootstrap
endif

.PHONY: install uninstall deb dist test-debian test-deb test-dist

install: all
	@$(call INSTALL_TO,"$(DESTINATION)")

uninstall:
	@tools/package/uninstall.sh "$(DESTINATION)"

deb: all
	rm -rf $(BUILD)/deb
	@$(call INSTALL_TO,$(BUILD)/deb/debian/superdbi/usr)
	tools/package/deb.sh $(BUILD)/deb $(VERSION) $(DEB)

$(DIST_KIT)/ready: tools/package/dist_kit.sh | $(SETUP_FIRST)
	rm -rf $(BUILD)/dist
	$< $(DIST_KIT)
	touch $@

dist: $(DIST_KIT)/ready
	+tools/package/dist.sh $(DIST_KIT) $(BUILD)/dist $(TARBALL)

# These need root. Each makes a system of its own in a temporary folder, and removes it.
test-debian: | $(SETUP_FIRST)
	tests/install/readme_commands.sh

test-deb: deb
	tests/install/deb.sh $(DEB)

test-dist: dist
	tests/install/tarball.sh $(TARBALL) $(DIST_KIT)
