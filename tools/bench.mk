# Speed and memory against their targets. BENCH="speed digest" runs only those
# parts, of: speed, memory, large, ranks, stages, steps, variety, digest, long, plan, profilers, release, cell, ascend.
# Generated inputs, some 5 GB, are kept in out/bench. ascend and long add 11 and 14 GB; they, release and cell
# run only if named. RELEASE is an earlier binary, for steps, release and cell to compare with.
.PHONY: bench
bench: build
	$(GO) run ./tools/bench -release "$(RELEASE)" $(BENCH)
