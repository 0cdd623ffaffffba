PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/^\#define ASSAY_VERSION "\(.*\)"/\1/p' engine/include/assay/base.h)

.PHONY: installable install deb
installable: $(BUILD)/assay $(BUILD)/libassay.a $(BUILD)/assay-data/plugins/opencl.so afl

install: export DESTDIR := $(DESTDIR)
install: export PREFIX := $(PREFIX)
install: installable
	packaging/install/copy-files $(BUILD) $(VERSION)

deb: packages
	@$(MAKE) --no-print-directory -j$$(nproc) installable
	packaging/debian/build-package $(BUILD) $(VERSION)
