PYTHON ?= python3
VENV ?= .venv
JOBS ?= 2
BIN = $(VENV)/bin
TEST_EXTRAS = cluster,live,sapient,train,dev
# The tests start many processes, and each would compile the package anew.
unexport PYTHONDONTWRITEBYTECODE
# Tests run side by side, where threads that spin for one another waste the cores.
ONE_THREAD = OMP_NUM_THREADS=1 OMP_WAIT_POLICY=passive OPENCV_FOR_THREADS_NUM=1

.PHONY: demo test test-quick test-live test-rest lint format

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
