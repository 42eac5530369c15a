PYTHON ?= python3
BIN := .venv/bin
INDEX := .venv/share/ament_index/resource_index/packages

ifdef ROS_DISTRO
# A sourced ROS supplies rclpy and Pinocchio, whose binaries need the system's NumPy, or a
# patch release of it: ONNX Runtime needs one more than Ubuntu 22.04 has.
VENV_OPTIONS := --system-site-packages
REQUIREMENTS = -e ".[sim,video,torch,vision,formats,onnx,plot,dev]" \
	"numpy~=$$($(PYTHON) -c 'import numpy; print(numpy.__version__)')"
else
REQUIREMENTS = -e ".[all,dev]"
endif

.PHONY: demo test lint venv reference

demo: venv
	$(BIN)/bc_policy demo

test: lint
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -p xdist.plugin -n logical --maxprocesses 4 --dist worksteal -m "not realtime"
	$(BIN)/python -m pytest -m realtime

lint: venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python -m mypy
	$(BIN)/lint-imports

venv: .venv/setup.sh

# An editable install leaves out the files that ROS looks for, so they are linked here.
SHARED := package.xml $(wildcard launch/*.py config/*.yaml config/*/*.yaml)
.venv/setup.sh: setup.py launch config scripts
	$(PYTHON) -m venv $(VENV_OPTIONS) .venv
	$(BIN)/python -m pip install --quiet 'pip>=23.1'  # older ones get lost beside an old NumPy
	$(BIN)/python -m pip install --no-compile $(REQUIREMENTS)
	rm -rf .venv/share/bc_policy
	mkdir -p $(addprefix .venv/share/bc_policy/,$(sort $(dir $(SHARED)))) .venv/lib/bc_policy $(INDEX)
	for file in $(SHARED); do ln -s "$(CURDIR)/$$file" .venv/share/bc_policy/$$file; done
	touch $(INDEX)/bc_policy
	cp scripts/* .venv/lib/bc_policy/
	printf '%s\n' '. "$(CURDIR)/$(BIN)/activate"' \
		'export AMENT_PREFIX_PATH="$$VIRTUAL_ENV$${AMENT_PREFIX_PATH:+:$$AMENT_PREFIX_PATH}"' > $@

reference: venv
	$(BIN)/python docs/generate.py
