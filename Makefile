# Builds convene.
#   make                                               build/convene
#   make check                                         the unit tests (./dev test runs every test)
#   make install PREFIX=/usr DESTDIR=/tmp/stage        also uninstall
#   make dist                                          build/convene-VERSION.tar.gz
#   make manual                                        man/convene.1, after a change to a command
#   make console                                       the web console (needs Node.js); `make` then embeds it
#   make SANITIZE=address,undefined BUILD=build/asan   an instrumented copy
#   make WERROR=1                                      warnings are errors
BUILD = build
SANITIZE =

all: $(BUILD)/convene

ifeq ($(filter clean distclean,$(MAKECMDGOALS)),)
include config.mk
endif

configure: configure.ac
	autoreconf
	touch $@

config.mk: configure config.mk.in
	if test -x config.status; then ./config.status --recheck && ./config.status; else ./configure; fi

WARNINGS = -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes \
	$(if $(WERROR),-Werror)
# Fortification needs the optimiser, and hides calls from the sanitizers.
FORTIFY = $(if $(SANITIZE),,$(if $(filter-out -O0,$(filter -O%,$(CFLAGS))),-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2))
HARDENING = -fstack-protector-strong -fstack-clash-protection
INSTRUMENT = $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer -O1)
ALL_CPPFLAGS = -D_GNU_SOURCE -DCONVENE_VERSION='"$(VERSION)"' -Isrc -Iinclude $(FORTIFY) $(DEPS_CFLAGS) $(CPPFLAGS)
ALL_CFLAGS = -std=gnu11 -pthread $(WARNINGS) $(HARDENING) $(CFLAGS) $(INSTRUMENT)
ALL_LDFLAGS = -Wl,-z,relro,-z,now $(LDFLAGS)
ALL_LIBS = $(DEPS_LIBS) -lm

SOURCES := $(filter-out src/cli/main.c,$(sort $(shell find src -name '*.c')))
OBJECTS = $(SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/assets.o $(BUILD)/documents.o
COMPILE = $(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/%.o: %.c config.mk
	@mkdir -p $(@D)
	$(COMPILE)

# The console's files can come and go, so they are checked on every run; the script writes only on a change.
$(BUILD)/assets.c: FORCE
	@mkdir -p $(@D)
	@scripts/embed-assets web/console/dist console_assets $@

$(BUILD)/documents.c: $(wildcard src/api/documents/*)
	@mkdir -p $(@D)
	@scripts/embed-assets src/api/documents api_documents $@

$(BUILD)/assets.o $(BUILD)/documents.o: %.o: %.c config.mk
	$(COMPILE)

console:
	cd web && { test -d node_modules || npm ci --no-audit --no-fund; } && npm run build

$(BUILD)/core.a: $(OBJECTS)
	rm -f $@
	$(AR) rcsTP $@ $^

# The sanitizers bring their own allocator.
$(BUILD)/convene: $(BUILD)/src/cli/main.o $(BUILD)/core.a
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(if $(SANITIZE),,$(ALLOCATOR_LIBS)) $(ALL_LIBS)

# Each tests/unit/test_NAME.c is a program; the other files there are shared by all of them.
UNIT_TESTS = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT = $(patsubst %.c,$(BUILD)/%.o,$(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c)))

$(BUILD)/tests/unit/support.a: $(UNIT_SUPPORT)
	rm -f $@
	$(AR) rcsTP $@ $^

$(UNIT_TESTS): %: %.o $(BUILD)/tests/unit/support.a $(BUILD)/core.a
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $$($(PKG_CONFIG) --libs check) $(ALL_LIBS)

unit-tests: $(UNIT_TESTS)

check: $(UNIT_TESTS)
	@status=0; for test in $^; do $$test || status=1; done; exit $$status

$(BUILD)/bench/agent: $(BUILD)/bench/agent.o
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^

$(BUILD)/bench/library: $(BUILD)/bench/library.o $(BUILD)/libconvene.a
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $$($(PKG_CONFIG) --libs libcurl)

# The manual page is committed, so that a cross build need not run the program.
manual: $(BUILD)/convene
	scripts/write-manual $< >man/convene.1

$(BUILD)/bench/wide/caller: $(BUILD)/bench/wide/caller.o $(BUILD)/libconvene.a
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $$($(PKG_CONFIG) --libs libcurl)

include install.mk
-include src/client/build.mk
include tests/fuzz/build.mk tests/sim/build.mk

# The tarball also holds configure and, if it was built, the console, so that it needs no autoconf or Node.js.
dist: configure
	@mkdir -p $(BUILD)
	{ git ls-files; echo configure; test ! -d web/console/dist || find web/console/dist -type f; } | sort | \
		tar -czf $(BUILD)/convene-$(VERSION).tar.gz --owner=0 --group=0 --mtime="@$$(git log -1 --format=%ct)" \
		--transform='s,^,convene-$(VERSION)/,S' --files-from=-

# For clang-tidy, which takes its flags on the command line.
print-cppflags:
	@printf '%s\n' -std=gnu11 $(filter-out $(FORTIFY),$(ALL_CPPFLAGS))

clean:
	rm -rf build

distclean: clean
	rm -rf autom4te.cache config.log config.mk config.status

-include $(patsubst %.o,%.d,$(OBJECTS) $(BUILD)/src/cli/main.o $(UNIT_SUPPORT)) $(UNIT_TESTS:=.d)

.PHONY: all check clean console dist distclean manual print-cppflags unit-tests FORCE
