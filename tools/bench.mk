# Speed and memory against their targets. BENCH="speed digest" runs only those
# parts, of: speed, memory, large, ranks, stages, digest, plan, profilers, ascend.
# Generated inputs, some 4 GB, are kept in out/bench. ascend adds 11 GB, and runs only if named.
.PHONY: bench
bench: build
	$(GO) run ./tools/bench $(BENCH)
