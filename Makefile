PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lint dev

demo: $(VENV)/installed $(VENV)/measures-tried
	mkdir -p out
	$(BIN)/adpcm-nn encode samples/italian-male-8k.wav out/demo.adnn -f
	$(BIN)/adpcm-nn decode out/demo.adnn out/demo.wav -f
	$(BIN)/adpcm-nn compare samples --html out/compare.html -f
	@echo "Listen to out/demo.wav, and open out/compare.html in a browser."

test: $(VENV)/installed
	$(BIN)/pytest -n auto --dist worksteal

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

dev: $(VENV)/installed
	$(BIN)/pip install -q "adpcm-nn[dev]"

# This compiles the kernels. Extras are then added by name, so that pip does not build again.
$(VENV)/installed: pyproject.toml setup.py
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e ".[test]"
	touch $@

# pesq needs a C compiler. Without it the demo goes on, and says what is left out.
$(VENV)/measures-tried: $(VENV)/installed
	-$(BIN)/pip install -q "adpcm-nn[eval]"
	touch $@
