# The engine and the oracle as one shared library, and the Python package laid out beside it.
SHARED_LIBRARY := $(BUILD)/libassay.so.0
# A copy of its own, with no threads. The system's would share its symbols and its thread count with
# the host, and start threads as it loads.
PRIVATE_BLAS ?= /usr/lib/x86_64-linux-gnu/openblas-serial/libopenblas.a
OVERRIDDEN := invariant_failed exit abort __assert_fail sigaction setenv unsetenv getenv \
  driver_describe_in_child
SHARED_PARTS := $(call objects,$(call sources,engine/api oracle/api oracle/shared)) $(LIBRARIES) \
  $(BUILD)/oracle/shared/libtcc.a $(PRIVATE_BLAS)

# Debian compiles libtcc for executables, so in a shared library it cannot reach the C library's
# variables. This copy uses those of overrides.c.
$(BUILD)/oracle/shared/libtcc.a:
	@mkdir -p $(@D)
	objcopy $(foreach name,stdout stderr environ,--redefine-sym $(name)=tcc_$(name)) \
	  $$($(CC) -print-file-name=libtcc.a) $@

# Dropping unused functions takes away the code that forks, and the need for Z3. The library stays
# loaded because it cleans up after threads as they end.
LINK_SHARED = $(CC) $(CFLAGS) $(LDFLAGS) -shared $(OVERRIDDEN:%=-Wl,--wrap=%) \
  -Wl,-soname,libassay.so.0,--version-script=oracle/shared/symbols.map,--gc-sections,-z,defs,-z,nodelete \
  $(filter %.o,$^) $(filter %.a,$^) $(filter-out -ltcc -lopenblas -lz3,$(LDLIBS)) -o $@

$(SHARED_LIBRARY): $(SHARED_PARTS) oracle/shared/symbols.map
	$(SAY) LD $@
	$(LINK_SHARED)

$(PRIVATE_BLAS):
	$(error $@ is missing; `make packages` installs it, and PRIVATE_BLAS names another)

.PHONY: python
python: $(SHARED_LIBRARY) $(BUILD)/assay
	@rm -rf $(BUILD)/python && mkdir -p $(BUILD)/python/assay/bin
	cp -rs $(CURDIR)/oracle/python/assay $(BUILD)/python
	ln -sfr $< $(BUILD)/python/assay
	ln -sfr $(BUILD)/assay $(BUILD)/python/assay/bin
