package display_test

import (
	"fmt"
	"image"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rankbook/rankbook/kernel/display"
)

type badge struct{ Name string }

func (b badge) HTML() string     { return "<b>" + b.Name + "</b>" }
func (b badge) Markdown() string { return "**" + b.Name + "**" }

type whole struct{ badge }

func (whole) SimpleRender() display.MIMEMap {
	return display.MIMEMap{"text/html": "mine", "text/plain": "plain"}
}

// A value with an HTML method shows itself.
func ExampleAuto() {
	forms := display.Auto(badge{"rank 3"}).Data
	fmt.Println(forms[display.MIMETypeHTML], forms[display.MIMETypeText])
	// Output: <b>rank 3</b> {Name:rank 3}
}

func TestForms(t *testing.T) {
	png := []byte("\x89PNG...")
	for i, c := range []struct {
		got  display.Data
		want display.MIMEMap
	}{
		{display.HTML("<i>"), display.MIMEMap{"text/html": "<i>", "text/plain": "<i>"}},
		{display.Latex("$x$"), display.MIMEMap{"text/latex": "$x$", "text/plain": "$x$"}},
		{display.Math("x"), display.MIMEMap{"text/latex": "$$x$$", "text/plain": "x"}},
		{display.PNG(png), display.MIMEMap{"image/png": png, "text/plain": "image/png, 7 bytes"}},
		{display.Auto(png), display.MIMEMap{"image/png": png, "text/plain": "image/png, 7 bytes"}},
		{display.Auto(" <svg/>"), display.MIMEMap{"image/svg+xml": " <svg/>", "text/plain": " <svg/>"}},
		{display.Any("text/markdown", strings.NewReader("# a")), display.MIMEMap{"text/markdown": "# a", "text/plain": "# a"}},
		{display.Auto(whole{badge{"a"}}), display.MIMEMap{"text/html": "mine", "text/markdown": "**a**", "text/plain": "plain"}},
		{display.Auto((*badge)(nil)), display.MIMEMap{"text/plain": "<nil>"}},
		{display.Auto(nil), display.MIMEMap{"text/plain": "<nil>"}},
		{display.Auto(strings.ToUpper), display.MIMEMap{"text/plain": "func(string) string"}},
	} {
		if diff := cmp.Diff(c.want, c.got.Data); diff != "" {
			t.Errorf("case %d (-want +got):\n%s", i, diff)
		}
	}
	picture := display.Image(image.NewGray(image.Rect(0, 0, 3, 2)))
	if encoded, _ := picture.Data["image/png"].([]byte); !strings.HasPrefix(string(encoded), "\x89PNG") || picture.Data["text/plain"] != "image, 3 x 2" {
		t.Errorf("an image became %v", picture.Data)
	}
	if got := display.File("", "absent.png").Data["text/plain"]; !strings.Contains(fmt.Sprint(got), "absent.png") {
		t.Errorf("a missing file became %q", got)
	}
	if display.Show(1) == nil {
		t.Error("Show claims to work outside a notebook")
	}
}
