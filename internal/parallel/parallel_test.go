package parallel

import (
	"strings"
	"testing"
)

func TestAPanicBecomesAnErrorThatSaysWhere(t *testing.T) {
	err := Each(t.Context(), 4, func(i int) error {
		// The inner call raises the panic again, and the outer must not wrap it twice.
		Map(3, func(k int) int { return []int{1, 2}[k+i] })
		return nil
	})
	if err == nil || strings.Count(err.Error(), "please report") != 1 || !strings.Contains(err.Error(), "parallel_test.go") {
		t.Errorf("got %v", err)
	}
}
