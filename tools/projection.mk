.PHONY: projection-accuracy

# The figures of docs/projection.md. The real pairs need the reference captures.
projection-accuracy:
	$(GO) test ./analysis/internal/stage/plan/project -count=1 -v -run 'RealPairs|SyntheticLayouts|OtherHardware' -sweep
