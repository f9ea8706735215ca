# Builds convene. `make SANITIZE=address,undefined BUILD=build/asan` makes an instrumented copy.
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

WARNINGS = -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes
INSTRUMENT = $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer -O1)
ALL_CPPFLAGS = -D_GNU_SOURCE -DCONVENE_VERSION='"$(VERSION)"' -Isrc -Iinclude $(DEPS_CFLAGS) $(CPPFLAGS)
ALL_CFLAGS = -std=gnu11 -pthread $(WARNINGS) $(CFLAGS) $(INSTRUMENT)
ALL_LIBS = $(DEPS_LIBS) -lm

SOURCES := $(filter-out src/cli/main.c,$(sort $(shell find src -name '*.c')))
OBJECTS = $(SOURCES:%.c=$(BUILD)/%.o)

$(BUILD)/%.o: %.c config.mk
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/core.a: $(OBJECTS)
	rm -f $@
	$(AR) rcsTP $@ $^

# The sanitizers bring their own allocator.
$(BUILD)/convene: $(BUILD)/src/cli/main.o $(BUILD)/core.a
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(if $(SANITIZE),,$(ALLOCATOR_LIBS)) $(ALL_LIBS)

# Each tests/unit/test_NAME.c is a program; the other files there are shared by all of them.
UNIT_TESTS = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT = $(patsubst %.c,$(BUILD)/%.o,$(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c)))

$(BUILD)/tests/unit/support.a: $(UNIT_SUPPORT)
	rm -f $@
	$(AR) rcsTP $@ $^

$(UNIT_TESTS): %: %.o $(BUILD)/tests/unit/support.a $(BUILD)/core.a
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $$($(PKG_CONFIG) --libs check) $(ALL_LIBS)

check: $(UNIT_TESTS)
	@status=0; for test in $^; do $$test || status=1; done; exit $$status

clean:
	rm -rf build

distclean: clean
	rm -rf autom4te.cache config.log config.mk config.status

-include $(patsubst %.o,%.d,$(OBJECTS) $(BUILD)/src/cli/main.o $(UNIT_SUPPORT)) $(UNIT_TESTS:=.d)

.PHONY: all check clean distclean
