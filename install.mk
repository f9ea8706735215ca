# `make install` and `make uninstall`.
BINDIR = $(PREFIX)/bin
LIBDIR = $(PREFIX)/lib
INCLUDEDIR = $(PREFIX)/include
DATADIR = $(PREFIX)/share
SYSCONFDIR = $(if $(filter /usr,$(PREFIX)),,$(PREFIX))/etc
UNITDIR = $(PREFIX)/lib/systemd/system
DOCDIR = $(DATADIR)/doc/convene
CONFDIR = $(SYSCONFDIR)/convene

# Files that are copied as they are, each as SOURCE:DESTINATION.
into = $(foreach file,$(wildcard $(2)),$(file):$(1)/$(notdir $(file)))
COPIES = \
	$(foreach file,$(shell find patterns -type f),$(file):$(DATADIR)/convene/$(file)) \
	$(foreach page,$(wildcard man/*.[1-8]),$(page):$(DATADIR)/man/man$(subst .,,$(suffix $(page)))/$(notdir $(page))) \
	$(foreach file,$(wildcard etc/completion/*.bash),$(file):$(DATADIR)/bash-completion/completions/convene) \
	$(foreach file,$(wildcard etc/completion/*.zsh etc/completion/_*),$(file):$(DATADIR)/zsh/vendor-completions/_convene) \
	$(call into,$(DATADIR)/fish/vendor_completions.d,etc/completion/*.fish) \
	$(call into,$(DOCDIR),README.md) \
	$(call into,$(DOCDIR)/docs,docs/*.*) \
	$(call into,$(DOCDIR)/examples,etc/*.yaml) \
	$(call into,$(DOCDIR)/examples/agents,$(filter-out %/demo.py %/cluster.py,$(wildcard examples/*.*))) \
	$(call into,$(UNITDIR),systemd/convene.socket)

# A config that is already there stays as it is.
install: all
	install -D $(BUILD)/convene "$(DESTDIR)$(BINDIR)/convene"
	@set -e; for copy in $(COPIES); do install -Dm 644 "$${copy%%:*}" "$(DESTDIR)$${copy#*:}"; done
	sed -e 's,/usr/bin/,$(BINDIR)/,' -e 's,/etc/convene,$(CONFDIR),' systemd/convene.service >$(BUILD)/convene.service
	install -Dm 644 $(BUILD)/convene.service "$(DESTDIR)$(UNITDIR)/convene.service"
	install -d "$(DESTDIR)$(CONFDIR)/patterns"
	install -dm 700 "$(DESTDIR)$(CONFDIR)/secrets"
	sed -e 's,/usr/share/,$(DATADIR)/,' -e 's,/etc/convene,$(CONFDIR),' systemd/convene.yaml >$(BUILD)/convene.yaml
	test -e "$(DESTDIR)$(CONFDIR)/convene.yaml" || install -m 644 $(BUILD)/convene.yaml "$(DESTDIR)$(CONFDIR)"

# Leaves the config, the secrets and the database.
uninstall:
	@for copy in $(COPIES); do rm -f "$(DESTDIR)$${copy#*:}"; done
	rm -f "$(DESTDIR)$(BINDIR)/convene" "$(DESTDIR)$(UNITDIR)/convene.service"
	-find "$(DESTDIR)$(DATADIR)/convene" "$(DESTDIR)$(DOCDIR)" -type d -empty -delete

.PHONY: install uninstall
