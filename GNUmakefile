VERSION = 0.3.0

BUILD ?= build
PREFIX ?= /usr/local
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX)),,$(PREFIX))/etc
CFLAGS ?= -O2 -g1
PKG_CONFIG ?= pkg-config
PROTOC_C ?= protoc-c

OS := $(shell uname -s | tr A-Z a-z)

WARNINGS = -Wall -Wextra -Wshadow -Wformat=2 -Wno-format-nonliteral -Wstrict-prototypes \
	-Wmissing-prototypes -Wpointer-arith -Wvla -Wno-unused-parameter \
	-Wno-missing-field-initializers $(if $(WERROR),-Werror)
HARDENING = -fPIE -fstack-protector-strong -ffunction-sections -fdata-sections
HARDENING_linux = -fstack-clash-protection
ifdef SANITIZE
MODE_CPPFLAGS = -DSANITIZED
MODE_CFLAGS = -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
else
MODE_CPPFLAGS = -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
endif

PACKAGES = libevent_core libprotobuf-c libcjson libcurl libdeflate libssl libcrypto sqlite3 yaml-0.1
PACKAGE_CPPFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES) 2>/dev/null))
libs = $(shell $(PKG_CONFIG) --libs $(1))

ALL_CPPFLAGS = -std=c11 -I. -isystem $(BUILD)/gen -isystem $(BUILD)/gen/proto -D_GNU_SOURCE \
	-D_BSD_SOURCE -D_DEFAULT_SOURCE -DVERSION='"$(VERSION)"' -DBINDIR='"$(PREFIX)/bin"' \
	-DSYSCONFDIR='"$(SYSCONFDIR)"' $(PACKAGE_CPPFLAGS) $(CPPFLAGS) $(MODE_CPPFLAGS)
ALL_CFLAGS = $(WARNINGS) $(HARDENING) $(HARDENING_$(OS)) $(CFLAGS) $(MODE_CFLAGS)
ALL_LDFLAGS = -pie -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed,--gc-sections $(LDFLAGS)

# Files named for another system are left out.
FOREIGN = $(foreach os,$(filter-out $(OS),linux openbsd),%_$(os).c)
SOURCES = $(filter-out $(FOREIGN),$(wildcard common/*.c common/*/*.c $(foreach t,daemon worker exporter,$(t)/*/*.c $(t)/*/*/*.c $(t)/*/*/*/*.c)))
PROTOS = $(wildcard proto/*.proto)
GENERATED = $(PROTOS:%.proto=$(BUILD)/gen/%.pb-c.c)
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(filter $(1),$(SOURCES)))

# One archive per level of trust. A program links its own and the common one, never another's.
TIERS = daemon worker exporter
LIBS_linux = $(call libs,libseccomp)
LIBS_common = $(call libs,libevent_core libprotobuf-c) -lm $(LIBS_$(OS))
LIBS_daemon = $(call libs,sqlite3 yaml-0.1 libssl libcrypto)
LIBS_worker_linux = -lcrypt
LIBS_worker = $(call libs,libcjson libssl libcrypto) -lexpat -lhttp_parser -lz $(LIBS_worker_$(OS))
LIBS_exporter = $(call libs,libcurl libdeflate) -lz

# program:folder of its main.c
PROGRAMS = bin/pipetraced:daemon/master \
	bin/pipetracectl:daemon/ctl \
	libexec/pipetrace-config:daemon/config \
	libexec/pipetrace-ledger:daemon/ledger \
	libexec/pipetrace-analyst:daemon/analyst \
	libexec/pipetrace-signer:daemon/signer \
	libexec/pipetrace-worker:worker/webhook \
	libexec/pipetrace-parser:worker/parser \
	libexec/pipetrace-minter:worker/minter \
	libexec/pipetrace-metrics:worker/metrics \
	libexec/pipetrace-web:worker/web \
	libexec/pipetrace-translate:worker/translate \
	libexec/pipetrace-fetcher:exporter/fetch \
	libexec/pipetrace-exporter:exporter/deliver
field = $(word $(3),$(subst $(2), ,$(1)))
BINARIES = $(foreach p,$(PROGRAMS),$(BUILD)/$(call field,$(p),:,1))

.PHONY: all generated unit helpers clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BINARIES)

# The style sheet, as the bytes of a C array.
STYLE = $(BUILD)/gen/style.inc
$(STYLE): common/view/style.css
	@mkdir -p $(@D)
	@od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@
$(BUILD)/obj/common/view/page.o: $(STYLE)

generated: $(GENERATED) $(STYLE)

$(BUILD)/gen/proto/%.pb-c.c: proto/%.proto $(PROTOS)
	@mkdir -p $(@D)
	$(PROTOC_C) -Iproto --c_out=$(@D) $<

# Objects depend on the flags too, through a file that changes only when they do.
FLAGS = $(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) $(ALL_LDFLAGS)
$(BUILD)/flags: FORCE
	@mkdir -p $(@D)
	@echo $(FLAGS) | cmp -s - $@ || echo $(FLAGS) >$@
.PHONY: FORCE

$(BUILD)/obj/%.o: %.c $(GENERATED) $(BUILD)/flags
	@mkdir -p $(@D)
	@echo CC $<
	@$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/obj/proto/%.o: $(GENERATED) $(BUILD)/flags
	@mkdir -p $(@D)
	@$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -w -c -o $@ $(BUILD)/gen/proto/$*.pb-c.c

$(BUILD)/common.a: $(call objects,common/%) $(PROTOS:%.proto=$(BUILD)/obj/%.o)
$(foreach t,$(TIERS),$(eval $(BUILD)/$(t).a: $(filter-out %/main.o,$(call objects,$(t)/%))))
$(BUILD)/%.a:
	@rm -f $@
	@$(AR) qcs $@ $^

# Roles are executed by other users, whatever the builder's umask.
define program
$(BUILD)/$(1): $(BUILD)/obj/$(2)/main.o $(BUILD)/$(3).a $(BUILD)/common.a
	@mkdir -p $$(@D)
	@echo LD $$@
	@$$(CC) $$(ALL_CFLAGS) $$(ALL_LDFLAGS) -o $$@ $$^ $$(LIBS_$(3)) $$(LIBS_common)
	@chmod 755 $$@
endef
$(foreach p,$(PROGRAMS),$(eval $(call program,$(call field,$(p),:,1),$(call field,$(p),:,2),$(call field,$(call field,$(p),:,2),/,1))))

ARCHIVES = $(TIERS:%=$(BUILD)/%.a) $(BUILD)/common.a
ALL_LIBS = $(foreach t,$(TIERS) common,$(LIBS_$(t)))
UNIT = $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/unit/*.c))

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(ARCHIVES)
	@mkdir -p $(@D)
	@$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(ALL_LIBS) $(call libs,cmocka)

HELPERS = $(patsubst tests/tools/%.c,$(BUILD)/helpers/%,$(wildcard tests/tools/*.c))

$(BUILD)/helpers/%: $(BUILD)/obj/tests/tools/%.o $(ARCHIVES)
	@mkdir -p $(@D)
	@$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(ALL_LIBS)

helpers: $(HELPERS)

unit: $(UNIT)
	@set -e; for test in $(UNIT); do $$test; done

clean:
	rm -rf $(BUILD)

-include $(wildcard $(BUILD)/obj/*/*.d $(BUILD)/obj/*/*/*.d $(BUILD)/obj/*/*/*/*.d \
	$(BUILD)/obj/*/*/*/*/*.d)
include etc/install.mk
include tests/tests.mk
include tests/fuzz/fuzz.mk
include tests/cross.mk
include tests/host/host.mk
