# The share of computing time behind each kind of evidence, for every reference capture.
.PHONY: roofline-coverage
roofline-coverage:
	@cd analysis && $(GO) test -count=1 -run TestRooflineOnRealCaptures -coverage | grep -v -e '^PASS' -e '^ok'
