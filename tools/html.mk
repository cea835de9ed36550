# The HTML report of a synthetic job of 1,024 ranks: its size, and the time to write it and to draw it.
.PHONY: bench-html
bench-html:
	$(GO) test -run '^$$' -bench LargeJob -benchtime 1x ./reports/internal/html
