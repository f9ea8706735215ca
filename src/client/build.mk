# libconvene, shared and static, and its part of `make install`. The program has its own copy, in core.a.
SONAME = libconvene.so.0
SHARED_LIBRARY = libconvene.so.$(VERSION)
LIBRARY_OBJECTS = $(patsubst %.c,$(BUILD)/pic/%.o,$(sort $(wildcard src/client/*.c)))
OBJCOPY ?= objcopy

all: library
library: $(BUILD)/$(SHARED_LIBRARY) $(BUILD)/libconvene.a

$(BUILD)/pic/%.o: %.c config.mk
	@mkdir -p $(@D)
	$(COMPILE) -fPIC -fvisibility=hidden -fno-lto

# With `-z defs`, a call into the daemon's code, which aborts when memory runs out, does not link.
$(BUILD)/$(SHARED_LIBRARY): $(LIBRARY_OBJECTS)
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -shared -Wl,-soname,$(SONAME) $(if $(SANITIZE),,-Wl,-z,defs) -o $@ $^ \
		$$($(PKG_CONFIG) --libs libcurl)

# One object, in which the hidden symbols can be made local.
$(BUILD)/libconvene.a: $(LIBRARY_OBJECTS)
	$(CC) -r -nostdlib -o $(BUILD)/pic/convene.o $^
	$(OBJCOPY) --localize-hidden $(BUILD)/pic/convene.o
	rm -f $@
	$(AR) rcs $@ $(BUILD)/pic/convene.o

install: install-library
install-library: library
	install -d "$(DESTDIR)$(LIBDIR)/pkgconfig" "$(DESTDIR)$(INCLUDEDIR)/convene"
	install -m 644 include/convene/*.h "$(DESTDIR)$(INCLUDEDIR)/convene"
	install -m 644 $(BUILD)/$(SHARED_LIBRARY) $(BUILD)/libconvene.a "$(DESTDIR)$(LIBDIR)"
	ln -sf $(SHARED_LIBRARY) "$(DESTDIR)$(LIBDIR)/$(SONAME)"
	ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/libconvene.so"
	sed -e 's,@PREFIX@,$(PREFIX),' -e 's,@VERSION@,$(VERSION),' \
		-e 's,@LIBDIR@,$(LIBDIR:$(PREFIX)/%=$${prefix}/%),' \
		-e 's,@INCLUDEDIR@,$(INCLUDEDIR:$(PREFIX)/%=$${prefix}/%),' \
		src/client/convene.pc.in >"$(DESTDIR)$(LIBDIR)/pkgconfig/convene.pc"
	chmod 644 "$(DESTDIR)$(LIBDIR)/pkgconfig/convene.pc"

uninstall: uninstall-library
uninstall-library:
	rm -rf "$(DESTDIR)$(INCLUDEDIR)/convene"
	for file in $(SHARED_LIBRARY) $(SONAME) libconvene.so libconvene.a pkgconfig/convene.pc; do \
		rm -f "$(DESTDIR)$(LIBDIR)/$$file"; done

-include $(LIBRARY_OBJECTS:.o=.d)

.PHONY: install-library library uninstall-library
