# "make host": the package on emulated Debian servers, and the demo on an emulated aarch64.
# It needs root. The roots stay in $(HOST) for the next run.

HOST = $(BUILD)/host
HOST_SUITES ?= bookworm trixie
HOST_PARTS = $(HOST_SUITES:%=host-%) host-arm64
SYSROOT = $(abspath $(HOST)/bookworm/arm64)

.PHONY: host host-tools $(HOST_PARTS)

host-tools:
	@[ "$$(id -u)" -eq 0 ] || { echo "make host: run this as root"; exit 1; }
	@tests/packages.sh host

host: host-tools
	@$(MAKE) --no-print-directory -j2 --keep-going $(HOST_PARTS)

# A root's stamp is a copy of the script that made it.
$(HOST)/%.ok: FORCE | host-tools
	@cmp -s tests/host/root.sh $@ || { rm -f $@ && echo "Making the root $(HOST)/$*" && \
		tests/host/root.sh $(*F) $(*D) $(HOST)/$* && cp tests/host/root.sh $@; }

define host_suite
$(HOST)/$(1)/current.deb: $(HOST)/$(1)/builder.ok FORCE
	tar -c --exclude=__pycache__ $(DIST_FILES) | tests/host/package.sh $(HOST)/$(1)/builder $$@

$(RELEASES:%=$(HOST)/$(1)/%.deb): $(HOST)/$(1)/%.deb: | $(HOST)/$(1)/builder.ok
	git archive $$* | tests/host/package.sh $(HOST)/$(1)/builder $$@ noopt

host-$(1): $(HOST)/$(1)/guest.ok $(foreach p,current $(RELEASES),$(HOST)/$(1)/$(p).deb)
	$(PYTHON) -B tests/host/guest.py $(HOST)/$(1)/guest $$(filter %.deb,$$^)
endef
$(foreach suite,$(HOST_SUITES),$(eval $(call host_suite,$(suite))))

host-arm64: $(HOST)/bookworm/arm64.ok
	@PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/aarch64-linux-gnu/pkgconfig \
		$(MAKE) -s all BUILD=$(HOST)/aarch64 CC="aarch64-linux-gnu-gcc --sysroot=$(SYSROOT)" \
		AR=aarch64-linux-gnu-ar CFLAGS=-O2 WERROR=1 >/dev/null
	tests/host/aarch64.sh $(SYSROOT) $(HOST)/aarch64
