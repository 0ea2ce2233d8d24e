PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

MINIMUM := .venv-minimum
INSTALL_MINIMUM := $(MINIMUM)/bin/uv pip install --quiet --python $(MINIMUM) \
	--resolution lowest-direct --editable . --requirement pyproject.toml
TEST_MINIMUM := OMP_NUM_THREADS=1 $(MINIMUM)/bin/python -m pytest -m "not hub"
# Between them, these use every dependency.
MINIMUM_TESTS ?= tests/core tests/data tests/encoders tests/nn/networks tests/robustness \
	tests/cli/test_commands.py tests/cli/test_label_page.py tests/cli/test_research_commands.py \
	tests/estimators/test_classifier.py tests/estimators/test_generator.py \
	tests/estimators/test_saving.py tests/estimators/test_tuning.py \
	tests/methods/test_text_methods.py tests/report/test_page.py tests/scale/test_processes.py \
	tests/multilabel tests/server tests/teachers

.PHONY: install demo test test-gpu test-minimum lint docs

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev,all]"
	touch $@

demo: install
	$(BIN)/python examples/digits.py demo
	$(BIN)/fewlabel fit demo/digits --encoder pixels --test demo/test --out demo/run
	$(BIN)/fewlabel evaluate demo/run demo/test --precision 0.95

test: install
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# The other tests hide any GPU.
test-gpu: install
	FEWLABEL_TEST_GPU=1 $(BIN)/python -m pytest -m gpu

# The oldest versions that pyproject.toml allows. The export extra comes last, as it raises torch's.
test-minimum:
	$(PYTHON) -m venv --clear $(MINIMUM)
	$(MINIMUM)/bin/python -m pip install --quiet uv
	$(INSTALL_MINIMUM) $(addprefix --extra ,dev generate study datasets robustness)
	$(TEST_MINIMUM) -k "not export" $(MINIMUM_TESTS)
	$(INSTALL_MINIMUM) --extra export
	$(TEST_MINIMUM) -k export

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/mkdocs build --strict
