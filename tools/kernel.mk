.PHONY: notebook bench-kernel bench-query

# JupyterLab on the example notebooks, with this checkout's kernel.
notebook: build
	@command -v jupyter-lab >/dev/null || { \
		echo "JupyterLab is not on PATH. Get it with 'pip install jupyterlab' or"; \
		echo "'conda install -c conda-forge jupyterlab', then run 'make notebook' again."; \
		echo "Without it: bin/rankbook run notebooks/01-first-look.ipynb -o out/first-look.html"; \
		exit 1; } >&2
	bin/rankbook kernel install
	jupyter-lab $(JUPYTERFLAGS) notebooks

# The time of a warm cell, a loop against a compiled program, and memory over 200 cells.
bench-kernel:
	$(GO) test ./kernel/internal/session -run '^$$' -bench . -benchtime 1x -timeout 30m

# SQL over a million events, against reading them.
bench-query:
	$(GO) test ./analysis/query -run '^$$' -bench . -benchtime 1x -v
