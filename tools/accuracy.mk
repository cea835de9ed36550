# How often the diagnosis finds a planted fault, and how often it blames a healthy job.
FAULTY ?= 200
HEALTHY ?= 100
# Faults for each of five real captures.
REAL ?= 40
FIRST_SEED ?= 500001
UNTIDY ?= true

.PHONY: accuracy bench-diagnosis
accuracy:
	$(GO) test -count=1 -v -timeout 60m ./analysis -run Accuracy -faulty $(FAULTY) -healthy $(HEALTHY) -real-faults $(REAL) -first-seed $(FIRST_SEED) -untidy=$(UNTIDY)

# The diagnosis alone, on up to 1,024 ranks of 20,000 events. Needs 3 GiB.
bench-diagnosis:
	$(GO) test -run '^$$' -bench Diagnosis -benchtime 1x ./analysis
