# The everyday targets. CMake does the building; "make help" lists them.
PRESET ?= release
PREFIX ?= /usr/local
VGPU_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/vgpu
BUILD := build$(if $(filter release,$(PRESET)),,-$(PRESET))
JOBS ?= $(shell nproc)
FUZZ_SECONDS ?= 600
export VGPU_CACHE
export VGPU_BUILD := $(CURDIR)/$(BUILD)

VENV := $(VGPU_CACHE)/venv/bin
PYTHON := "$(VENV)/python"
CTEST := $(PYTHON) -m tools.skips.ctest --output-on-failure --no-tests=error
sources = $(shell find $(1) -type f \( $(foreach name,$(2),-name '$(name)' -o) -false \))
C_FILES = $(call sources,bench src tests tools,*.c *.h *.cu *.cuh)
SHELL_FILES = .ci/run $(call sources,packaging scripts src tests tools,*.sh)
THREADED_TESTS := channel_frames link_stream_pump api_threads api_stream api_per_thread
FUZZERS = $(shell sed -n 's/^vgpu_fuzzer(\([a-z]*\) .*/\1/p' tests/fuzz/CMakeLists.txt)
PYTHON_SOURCES = $(call sources,src tools,*.py)

MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: package demo-torch test-torch test-install test-llamacpp rehearse setup-rehearse
.PHONY: fixtures fuzz test-threads test-threads-short setup-sanitize
.PHONY: all docs help configure install demo gpu-check test test-c test-sanitize test-python lint \
	lint-text lint-tidy format clean setup-build setup-harness setup-check setup-vm demo-vm \
	top-picture bench bench-idle soak

all: configure ## build into build/ (PRESET=debug or sanitize: into build-PRESET/)
	cmake --build $(BUILD) --parallel $(JOBS)

help: ## list these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | awk -F '\t' '{ printf "make %-14s %s\n", $$1, $$2 }'

setup-build setup-sanitize setup-harness setup-check setup-vm:
	@scripts/setup.sh $(@:setup-%=%)

setup-rehearse: setup-build
	@python3 -m tools.rehearsal

configure: setup-build
	@cmake --preset $(PRESET) -DVGPU_CUDA_ROOT="$(abspath $(VGPU_CACHE))/cuda13/nvidia/cu13" \
		-DPython3_EXECUTABLE="$(abspath $(VENV))/python" $(if $(WERROR),-DVGPU_WERROR=$(WERROR)) >/dev/null
	@ln -sf $(BUILD)/compile_commands.json compile_commands.json

install: all ## install under PREFIX (/usr/local), staged in DESTDIR if that is set
	umask 022 && cmake --install $(BUILD) --prefix "$(PREFIX)"

package: all ## pack vgpu-guest and vgpu-host for Debian, and a guest tarball, in build/packages
	$(PYTHON) -m tools.package

demo: all setup-harness ## run a real model in Ollama through vgpu (options: ARGS=--help)
	$(PYTHON) -m tools.demo $(ARGS)

demo-vm: all setup-harness setup-vm ## the same in a QEMU guest, with the device on the host
	$(PYTHON) -m tools.demo_vm $(ARGS)

demo-torch: all setup-harness ## run a real model in PyTorch on the software device; installs 10 GB
	$(PYTHON) -m tools.demo_torch

bench: all setup-harness ## measure what vgpu costs (one row: ARGS=NAME; the docs' table: ARGS=--docs)
	$(PYTHON) -m tools.bench $(ARGS)

soak: all setup-harness ## 30 tenants for five minutes, under random kills and pauses (options: ARGS=--help)
	$(PYTHON) -m tools.soak $(ARGS)

bench-idle: all setup-harness setup-vm ## what an idle VM with a loaded model costs its host
	$(PYTHON) -m tools.vm.idle $(ARGS)

top-picture: all setup-harness ## redraw docs/top.svg from a run of "vgpu top"
	$(PYTHON) -m tools.top_picture

gpu-check: all setup-harness ## pack build/gpu-check, which compares vgpu with NVIDIA's driver on a GPU host
	$(PYTHON) -m tools.gpu_check

rehearse: all setup-harness setup-check setup-rehearse ## compare vgpu with NVIDIA's real driver, and run Ollama on it, with no GPU (some: T=WORDS)
	$(PYTHON) -m pytest tests/rehearsal/test_*.py tests/rehearsal/slow_*.py $(if $(T),-k '$(T)')

test: WERROR := ON
# Tests of whole programs spend much of their time waiting, and the compilers fill that.
test: lint-text test-c setup-vm setup-sanitize ## all that CI runs
	@$(PYTHON) -u -m tools.side_by_side \
		'programs=$(PYTHON) -u -m pytest --ignore tests/vm' \
		'vm=$(PYTHON) -u -m pytest tests/vm' \
		'checks=nice make -o all JOBS=$(JOBS) lint-tidy test-sanitize test-threads-short'

lint: lint-text lint-tidy ## clang-format, ruff, mypy, shellcheck and clang-tidy

test-c: all ## the unit and API tests (one of them: T=REGEX)
	$(CTEST) --test-dir $(BUILD) --parallel $(JOBS) $(if $(T),-R '$(T)')

test-sanitize: all setup-sanitize ## the unit tests and a short fuzz, under ASan and UBSan (T=REGEX)
	@$(MAKE) configure PRESET=sanitize
	cmake --build build-sanitize --parallel $(JOBS) --target unit_tests fuzzers
	python3 -m tools.scenes build-sanitize/tests/fuzz/scenes
	$(CTEST) --test-dir build-sanitize --parallel $(JOBS) -L 'unit|fuzz' $(if $(T),-R '$(T)')

# Those left out map memory at addresses that ThreadSanitizer keeps for itself.
test-threads: setup-sanitize ## the unit and API tests under ThreadSanitizer (T=REGEX)
	@$(MAKE) all PRESET=threads
	$(CTEST) --test-dir build-threads --parallel $(JOBS) -L 'unit|api' \
		-E '^worker_|^softgpu_memory$$' $(if $(T),-R '$(T)')

test-threads-short: setup-sanitize ## only the rings, the pumps and the threaded API tests
	@$(MAKE) configure PRESET=threads
	cmake --build build-threads --parallel $(JOBS) \
		--target $(THREADED_TESTS) vgpud vgpu-software vgpu-cudart13
	$(CTEST) --test-dir build-threads --parallel $(JOBS) -R '^($(subst $() ,|,$(THREADED_TESTS)))$$'

fuzz: ## fuzz each parser for FUZZ_SECONDS (600), or only T=NAME
	@$(MAKE) test-sanitize T='^fuzz_$(T)'
	for name in $(or $(T),$(FUZZERS)); do \
		tests/fuzz/run.sh build-sanitize/tests/fuzz/fuzz_$$name seconds $(FUZZ_SECONDS) || exit; done

test-python: all setup-harness setup-check setup-vm ## the tests of whole programs, Ollama and VMs (some: T=WORDS)
	$(PYTHON) -m pytest $(if $(T),-k '$(T)')

test-install: all setup-harness setup-check setup-vm ## slow: Ollama from a fresh clone, from the packages, and under systemd in a VM
	@scripts/setup.sh debian
	$(PYTHON) -m pytest tests/install/slow_*.py $(if $(T),-k '$(T)')

test-llamacpp: all setup-harness setup-check ## slow: build the newest llama.cpp, and run it as Ollama 0.30 and later do (some: T=WORDS)
	JOBS=$(JOBS) $(PYTHON) -m tools.llamacpp.newest
	$(PYTHON) -m pytest tests/llamacpp/slow_*.py $(if $(T),-k '$(T)')

test-torch: all setup-harness setup-check setup-vm setup-rehearse ## slow: PyTorch's numbers and calls; installs 20 GB (some: T=WORDS)
	$(PYTHON) -m tools.pytorch
	$(PYTHON) -m pytest tests/torch/slow_*.py $(if $(T),-k '$(T)')

lint-text: setup-build setup-harness setup-check
	@echo clang-format
	@"$(VENV)/clang-format" --dry-run --Werror $(C_FILES)
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m ruff check
	@echo mypy
	@$(PYTHON) -m mypy $(PYTHON_SOURCES)
	@echo shellcheck
	@shellcheck $(SHELL_FILES)

# clang-tidy reads the generated headers, so it needs a build.
lint-tidy: all setup-check
	$(PYTHON) -m tools.tidy --jobs $(JOBS)

docs: all ## rewrite docs/functions.md from the source
	cp $(BUILD)/generated/functions.md docs/

fixtures: all setup-harness ## for a release: pin its protocol and database format in tests/versions
	$(PYTHON) -m tools.versions

format: setup-check ## rewrite the C and Python in the project's layout
	@"$(VENV)/clang-format" -i $(C_FILES)
	$(PYTHON) -m ruff check --quiet --select I --fix
	$(PYTHON) -m ruff format

clean: ## remove what was built; downloads stay in VGPU_CACHE
	rm -rf build build-debug build-sanitize build-threads compile_commands.json .mypy_cache .pytest_cache .ruff_cache
