PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/^\#define ASSAY_VERSION "\(.*\)"/\1/p' engine/include/assay/base.h)

.PHONY: installable install deb
installable: $(BUILD)/assay $(BUILD)/libassay.a $(BUILD)/libassay.so.0 $(BUILD)/assay-data/plugins/opencl.so afl

install: export DESTDIR := $(DESTDIR)
install: export PREFIX := $(PREFIX)
install: installable
	fuzz/cli/install/copy-files $(BUILD) $(VERSION)

deb: packages
	$(INSTALL_PACKAGES) deb
	+$(MAKE_IN_PARALLEL) installable
	fuzz/cli/install/build-package $(BUILD) $(VERSION)
