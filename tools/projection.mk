.PHONY: projection-accuracy plan-accuracy

# The figures of docs/projection.md. The real pairs need the reference captures.
projection-accuracy:
	$(GO) test ./analysis/internal/stage/plan/project -count=1 -v -run 'RealPairs|SyntheticLayouts|OtherHardware' -sweep

# The figures of docs/planning.md. The published runs are among the reference captures.
DRAWS ?= 40
plan-accuracy:
	$(GO) test ./analysis/internal/stage/plan/search -count=1 -v -run Accuracy -draws $(DRAWS) -first-seed 2001
	$(GO) test ./analysis/internal/stage/plan ./analysis/internal/stage/plan/model -count=1 -v -run OurCaptures
