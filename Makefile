PYTHON ?= python3
VENV ?= .venv
JOBS ?= 2
NEWEST_PYTHON ?= python3.14
NEWEST = .venv-newest
BIN = $(VENV)/bin
TEST_EXTRAS = cluster,live,sapient,train,dev
# The tests start many processes, and each would compile the package anew.
unexport PYTHONDONTWRITEBYTECODE
# Tests run side by side, where threads that spin for one another waste the cores.
ONE_THREAD = OMP_NUM_THREADS=1 OMP_WAIT_POLICY=passive OPENCV_FOR_THREADS_NUM=1

.PHONY: demo test test-quick test-live test-rest test-newest lint format

demo: $(VENV)/.for-running
	$(BIN)/skyspeck demo

# Tests on real footage skip unless SKYSPECK_DATA names its folder.
test: $(VENV)/.for-testing
ifdef ARGS
	$(BIN)/pytest $(ARGS)
else
	$(MAKE) --jobs 2 --keep-going --no-print-directory test-live test-rest
endif

# These start no server, and train no network.
QUICK = tests/core tests/datasets tests/evaluation tests/outputs tests/pipeline tests/training/test_loop.py

test-quick: $(VENV)/.for-testing
	$(ONE_THREAD) $(BIN)/pytest --quiet -m "not footage" $(QUICK)

# The live tests mostly wait, but cannot wait for a core: they run one at a time, and come first.
test-live: $(VENV)/.for-testing
	$(BIN)/pytest --quiet tests/live

test-rest: $(VENV)/.for-testing
	$(ONE_THREAD) nice $(BIN)/pytest --quiet --ignore tests/live \
		--numprocesses $(JOBS) --dist loadfile --no-loadscope-reorder

# As a user gets it today: the wheel, the latest releases of its dependencies, and no PyTorch.
test-newest:
	$(NEWEST_PYTHON) -m venv --clear $(NEWEST)
	$(NEWEST)/bin/pip wheel --quiet --no-deps --wheel-dir $(NEWEST) .
	$(NEWEST)/bin/pip install --quiet --no-compile "$$(ls $(NEWEST)/*.whl)[live]" pytest playwright
	env -u PYTHONPATH $(ONE_THREAD) $(NEWEST)/bin/pytest --quiet --disable-warnings \
		tests/cli/test_demo.py tests/sources
	env -u PYTHONPATH $(NEWEST)/bin/pytest --quiet --disable-warnings \
		-k "tls or certificate or hands_out" tests/live/test_outlets.py tests/live/equipment/test_tak.py

lint: $(VENV)/.for-testing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.for-testing
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.for-running: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.for-testing: pyproject.toml constraints.txt | $(VENV)/pyvenv.cfg
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[$(TEST_EXTRAS)]"
	@# An ONVIF server for the tests. Its own OpenCV would overwrite the headless one.
	$(BIN)/pip install --quiet --no-deps ipycam==1.3.0
	touch $@
