TEST_PLUGINS := $(BUILD)/docs/examples/ports/minimal.so $(BUILD)/tests/ports/faulty_plugin.so

$(TEST_PLUGINS): $(BUILD)/%.so: %.c docs/examples/ports/minimal.c $(wildcard engine/include/assay/*.h)
	@mkdir -p $(@D)
	$(PLUGIN_CC) -I. $< -o $@

run-tests: $(TEST_PLUGINS)
