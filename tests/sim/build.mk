# The crash simulator. Its objects come first, and so replace the functions of the same name in the product.
# A fixed address keeps the order of hash tables, and so each schedule, the same from run to run.
SIM_OBJECTS = $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/sim/*.c))
SIM_LINK = $(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -no-pie -Wl,-z,muldefs,--wrap=store_commit -o $@ $^ \
	$(if $(SANITIZE),,$(ALLOCATOR_LIBS)) $(ALL_LIBS)

$(BUILD)/tests/sim/sim: $(SIM_OBJECTS) $(BUILD)/core.a
	$(SIM_LINK)

# The same with one source file replaced by a faulty copy: see tests/sim/plant.
$(BUILD)/planted/%: $(BUILD)/planted/%.c $(SIM_OBJECTS) $(BUILD)/core.a
	$(SIM_LINK) $(ALL_CPPFLAGS) -w

-include $(SIM_OBJECTS:.o=.d)
