# Speed and memory against their targets. BENCH="speed digest" runs only those
# parts, of: speed, memory, large, ranks, stages, digest.
# Generated inputs, some 3 GB, are kept in out/bench.
.PHONY: bench
bench: build
	$(GO) run ./tools/bench $(BENCH)
