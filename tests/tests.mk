# Demo, tests and linters. Each entry point installs the packages that it lacks, then builds
# in a sub-make, so that pkg-config is asked after the install.

# Debian's pytest belongs to Debian's Python, which need not be the first on PATH.
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
CLANG_FORMAT ?= clang-format
CLANG_TIDY ?= clang-tidy
TOOLS ?= build/tools

PARALLEL = --no-print-directory \
	$(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell getconf _NPROCESSORS_ONLN))
PYTEST = $(PYTHON) -B -m pytest -q $(PYTEST_FLAGS)

# $(call own_files,PATTERN): the project's files of that name, without build products.
own_files = $(shell find $(filter-out build $(BUILD),$(wildcard *)) -type f -name '$(1)')

.PHONY: demo demo-web test test-sanitized test-build test-bytecode faults trials
.PHONY: lint format tidy interop profiles

demo demo-web:
	@tests/packages.sh demo
	@echo "Building; the first time, this takes a minute."
	@$(MAKE) $(PARALLEL) -s all >/dev/null
	@tests/demo.sh $(BUILD) $(filter web,$(subst -, ,$@))

test:
	@tests/packages.sh test
	@PIPETRACE_SHORT=1 $(MAKE) $(PARALLEL) test-build

# The same tests under ASan and UBSan, with no trial shortened.
test-sanitized:
	@tests/packages.sh test
	@$(MAKE) $(PARALLEL) test-build BUILD=$(BUILD)/asan SANITIZE=1

# These two run at full length what "make test" runs short.
FULL = PIPETRACE_BUILD=$(abspath $(BUILD)) PIPETRACE_FULL=1 $(PYTEST) -n 2
test_files = $(foreach name,$(1),$(wildcard tests/e2e/*/test_$(name).py))

faults:
	@tests/packages.sh test
	@$(MAKE) $(PARALLEL) all helpers released
	$(FULL) $(call test_files,upgrade news_upgrade faults)

trials:
	@tests/packages.sh test
	@$(MAKE) $(PARALLEL) all helpers
	$(FULL) $(call test_files,\
		company findings real_noise runners shape three_ways news_trials late slowdowns_real\
		slower_blame waste waste_trials capacity suite_trials gitea)

# The releases that upgrades start from. A tarball has no history to take them from.
RELEASES = 765ee9a 5c6377e

.PHONY: released
released: $(RELEASES:%=released-%)

released-%: FORCE
	@if [ ! -d $(BUILD)/released/$* ] && git cat-file -e $* 2>/dev/null; then \
		mkdir -p $(BUILD)/released/$* && git archive $* | tar -x -C $(BUILD)/released/$*; fi
	@[ ! -d $(BUILD)/released/$* ] || $(MAKE) -s -C $(BUILD)/released/$* BUILD=build all

E2E = PIPETRACE_BUILD=$(abspath $(BUILD)) PYTHONPYCACHEPREFIX=$(abspath $(BUILD))/pycache \
	PYTHONDONTWRITEBYTECODE= $(PYTHON) -m pytest -q $(PYTEST_FLAGS) tests/e2e

# Every test, against the one build in $(BUILD). Tests often wait, so there are more workers than
# cores.
test-build: all unit helpers test-bytecode
	$(E2E) -n $(if $(SANITIZE),4,8) --dist loadfile

# Otherwise each worker would compile every test file. The run itself reports any error.
test-bytecode: $(BUILD)/flags
	@$(E2E) --collect-only >/dev/null || :

lint:
	@tests/packages.sh lint
	@echo $(CLANG_FORMAT) --dry-run
	@$(CLANG_FORMAT) --dry-run --Werror $(call own_files,*.[ch])
	$(PYTHON) -B tests/includes.py
	$(PYTHON) -m flake8
	shellcheck .ci/run $(call own_files,*.sh)
	@$(MAKE) $(PARALLEL) --keep-going --output-sync tidy

format:
	@tests/packages.sh lint
	@$(CLANG_FORMAT) -i $(call own_files,*.[ch])

# A stamp for each clean file, so that a rerun checks only what changed.
TIDY_STAMPS = $(patsubst %.c,$(BUILD)/tidy/%.ok,\
	$(sort $(SOURCES) $(shell find tests -name '*.c' )))

tidy: $(TIDY_STAMPS)

$(BUILD)/tidy/%.ok: %.c .clang-tidy | generated
	@echo $(CLANG_TIDY) $<
	@mkdir -p $(@D)
	@$(CC) $(ALL_CPPFLAGS) -MM -MP -MT $@ -MF $(@:.ok=.d) $<
	@$(CLANG_TIDY) --quiet $< -- -fno-caret-diagnostics $(ALL_CPPFLAGS)
	@touch $@

-include $(wildcard $(TIDY_STAMPS:.ok=.d))

# The service profiles, the listener's TLS settings and the OpenBSD paths, by outside judges.
profiles:
	@tests/packages.sh profiles
	@$(MAKE) $(PARALLEL) all helpers
	@$(MAKE) $(PARALLEL) openbsd-shim OS=openbsd BUILD=$(BUILD)/openbsd \
		CPPFLAGS='-include tests/openbsd/shim.h'
	PIPETRACE_BUILD=$(abspath $(BUILD)) $(PYTEST) -n 2 tests/profiles

# The daemon with its OpenBSD files, linked against stand-ins for that system's calls.
.PHONY: openbsd-shim
openbsd-shim: all
ifeq ($(OS)$(findstring shim.h,$(CPPFLAGS)),openbsdshim.h)
$(BUILD)/common.a: $(BUILD)/obj/tests/openbsd/shim.o
LIBS_openbsd = -lcrypt
endif

# The package, the tarball, an installed prefix and the man pages.
.PHONY: release-check
release-check:
	@tests/packages.sh release
	@$(MAKE) $(PARALLEL) all
	PIPETRACE_BUILD=$(abspath $(BUILD)) $(PYTEST) -n 2 tests/release

# Each folder of tests/interop with a main.go is a program that the tests run.
GO_TOOLS = $(patsubst tests/interop/%/main.go,$(TOOLS)/%,$(wildcard tests/interop/*/main.go))

# Jaeger has a module of its own, since it needs an older Collector.
$(TOOLS)/jaeger: tests/interop/jaeger/go.mod tests/interop/jaeger/go.sum
	cd $(<D) && go build -trimpath -o $(abspath $@) github.com/jaegertracing/jaeger/cmd/jaeger
	@touch $@

# Debian has no Gitea. conda-forge's is used where there is micromamba, and else the one on PATH.
GITEA_VERSION = 1.25.5

.PHONY: gitea
gitea:
	@if [ -x $(TOOLS)/gitea/bin/gitea ] && \
		$(TOOLS)/gitea/bin/gitea --version | grep -qwF $(GITEA_VERSION); then :; \
	elif command -v micromamba >/dev/null; then \
		echo "Installing Gitea $(GITEA_VERSION) from conda-forge."; rm -rf $(TOOLS)/gitea; \
		micromamba create --yes --quiet --prefix $(abspath $(TOOLS))/gitea \
			--override-channels --channel conda-forge gitea==$(GITEA_VERSION); \
	elif ! command -v gitea >/dev/null; then \
		echo "The interop tests need Gitea $(GITEA_VERSION): put gitea on PATH," \
			"or micromamba to install it." >&2; exit 1; \
	fi

INTEROP = PIPETRACE_BUILD=$(abspath $(BUILD)) PIPETRACE_TOOLS=$(abspath $(TOOLS)) $(PYTEST)

# Gitea's tests share one server, whose jobs are timed, so they run alone.
interop:
	@tests/packages.sh interop
	@$(MAKE) $(PARALLEL) all gitea $(GO_TOOLS) $(TOOLS)/jaeger
	@unformatted=$$(gofmt -d tests/interop tests/bench) && [ -z "$$unformatted" ] || \
		{ printf 'gofmt:\n%s\n' "$$unformatted"; exit 1; }
	cd tests/interop && go vet -trimpath ./...
	cd tests/bench && go vet -trimpath ./...
	$(INTEROP) -n 2 tests/interop --ignore tests/interop/test_gitea.py
	$(INTEROP) tests/interop/test_gitea.py

$(TOOLS)/%: tests/interop/%/*.go tests/interop/go.mod tests/interop/go.sum
	cd tests/interop && go build -trimpath -o $(abspath $@) ./$*
	@touch $@

BENCH_TOOLS = $(TOOLS)/peer $(TOOLS)/load
BENCH = PIPETRACE_BUILD=$(abspath $(BUILD)) PIPETRACE_TOOLS=$(abspath $(TOOLS)) PYTHONPATH=tests \
	$(PYTHON) -B
SOAK_MINUTES ?= 30

$(BENCH_TOOLS): $(wildcard tests/bench/*/*.go) tests/bench/go.mod tests/bench/go.sum
	cd tests/bench && go build -trimpath -o $(abspath $@) ./$(@F)
	@touch $@

.PHONY: bench bench-analyst bench-tests soak bench-build

bench-build:
	@tests/packages.sh bench
	@$(MAKE) $(PARALLEL) -s all helpers released $(BENCH_TOOLS)

bench: bench-build
	@$(BENCH) tests/bench/run.py $(PARTS)

bench-analyst:
	@tests/packages.sh test
	@$(MAKE) $(PARALLEL) -s all
	@$(BENCH) tests/bench/analyst.py

bench-tests:
	@tests/packages.sh test
	@$(MAKE) $(PARALLEL) -s all
	@$(BENCH) tests/bench/results.py $(PARTS)

soak: bench-build
	@$(BENCH) tests/bench/soak.py $(SOAK_MINUTES)
