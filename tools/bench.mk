# Speed and memory against their targets. BENCH="speed digest" runs only those
# parts, of: speed, memory, digest, large, ranks. Inputs are kept in out/bench.
.PHONY: bench
bench: build
	$(GO) run ./tools/bench $(BENCH)
