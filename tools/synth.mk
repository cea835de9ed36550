# The analysis against the generator's truth, on many more random layouts than `make test` draws.
LAYOUTS ?= 30

.PHONY: synth-sweep
synth-sweep:
	$(GO) test -count=1 -timeout 60m ./analysis/synth -run Analysis -layouts $(LAYOUTS)
