# The fuzz targets. With `fuzzer-no-link` among the sanitizers they are libFuzzer programs; otherwise each
# only replays the files that it is given.
FUZZ_TARGETS = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/fuzz_*.c))
LIBFUZZER = $(findstring fuzzer,$(SANITIZE))
FUZZ_SUPPORT = $(BUILD)/tests/fuzz/fuzz.o $(if $(LIBFUZZER),,$(BUILD)/tests/fuzz/replay.o)

$(FUZZ_TARGETS): %: %.o $(FUZZ_SUPPORT) $(BUILD)/core.a
	$(CC) $(ALL_CFLAGS) $(if $(LIBFUZZER),-fsanitize=fuzzer) $(ALL_LDFLAGS) -o $@ $^ $(ALL_LIBS)

fuzz-targets: $(FUZZ_TARGETS)

-include $(FUZZ_TARGETS:=.d) $(FUZZ_SUPPORT:.o=.d)
.PHONY: fuzz-targets
