package notice

import "testing"

func TestReword(t *testing.T) {
	const message = "give --step-time (or --tp, --comm-rules); 'rankbook digest --ranks 0' and zstd --long and a--device stay"
	if got := Reword(message); got != message {
		t.Errorf("outside a notebook: %s", got)
	}
	Listen(func(string) {})
	defer Listen(nil)
	want := "give Options.StepTime (or Options.TP, Options.CommRules); 'rankbook digest --ranks 0' and zstd --long and a--device stay"
	if got := Reword(message); got != want {
		t.Errorf("got %s", got)
	}
}
