package device

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/testenv"
)

const smallest = "version: 1\nname: X\nmatrix_tflops: {bf16: 100}\nvector_tflops: {fp32: 10}\nmemory_gb_per_s: 1000\n"

var sameFigures = cmp.Options{cmpopts.IgnoreUnexported(Profile{}), cmpopts.EquateEmpty(), cmpopts.EquateApprox(1e-12, 0)}

func TestEveryProfileReadsBackFromItsYAML(t *testing.T) {
	for _, p := range All() {
		got, err := Parse("f.yaml", p.YAML())
		if err != nil {
			t.Fatalf("%s: %v", p.Name, err)
		}
		if diff := cmp.Diff(p, got, sameFigures); diff != "" {
			t.Errorf("%s:\n%s", p.Name, diff)
		}
	}
}

func TestBaseSuppliesTheRest(t *testing.T) {
	p, err := Parse("f.yaml", []byte("version: 1\nname: Ours\nbase: mi300x\nmatrix_tflops: {fp8: 0}\nlinks: [{name: node, devices: 4, gb_per_s: 100}]\n"))
	if err != nil {
		t.Fatal(err)
	}
	if _, hasFP8 := p.MatrixPeak(trace.FP8); hasFP8 || p.Matrix[trace.BF16] != 1307.4e12 || p.DevicesPerNode() != 4 || len(p.Unverified) > 0 {
		t.Errorf("got %+v", p)
	}
}

func TestErrorsNameLineAndKey(t *testing.T) {
	for _, c := range []struct{ file, want string }{
		{"", "f.yaml: the file is empty"},
		{"- 1\n", "f.yaml:1: not a device file"},
		{"name: X\n", "f.yaml:1: version: missing"},
		{"colour: red\nversion: 2\n", "f.yaml:2: version: this rankbook reads version 1, not 2"},
		{"version: 1\nname: [\n", "f.yaml:2: not valid YAML"},
		{smallest + "efficiency:\n\tcompute: 1\n", "f.yaml:7: not valid YAML: it is indented with a tab"},
		{"```yaml\n" + smallest, "f.yaml:1: not valid YAML: it is a Markdown fence"},
		{"version: 1\nname: X\n", "f.yaml:1: matrix_tflops: missing"},
		{"version: 1\nname: X\nbase: H1000\n", `f.yaml:3: base: unknown device "H1000"; the nearest are H100 SXM`},
		{smallest + "memory_gb: 80\n", "f.yaml:6: memory_gb: unknown key; the nearest is memory_g"},
		{smallest + "name: Y\n", "f.yaml:6: name: given twice, first on line 2"},
		{smallest + "memory_gib: lots\n", `f.yaml:6: memory_gib: expected a number of GiB from 0.001 to 100000, not "lots"`},
		{smallest + "memory_gib: .nan\n", "f.yaml:6: memory_gib: expected"},
		{smallest + "memory_gib:\n", "f.yaml:6: memory_gib: expected a number of GiB from 0.001 to 100000, not nothing"},
		{smallest + "efficiency:\n  compute: 70\n", "f.yaml:7: efficiency.compute: expected a share from 0.001 to 1"},
		{strings.Replace(smallest, "100}", "989e12}", 1), "f.yaml:3: matrix_tflops.bf16: expected a number of TFLOP/s"},
		{strings.Replace(smallest, "100}", "-1}", 1), "f.yaml:3: matrix_tflops.bf16: expected a number of TFLOP/s"},
		{strings.Replace(smallest, "bf16", "bfl16", 1), "f.yaml:3: matrix_tflops.bfl16: unknown key; the nearest is bf16"},
		{smallest + "links:\n- {devices: 8}\n", "f.yaml:7: links[0].gb_per_s: missing"},
		{smallest + "links:\n- {devices: 2.5, gb_per_s: 1}\n", "f.yaml:7: links[0].devices: expected a whole number"},
		{smallest + "links:\n- {devices: 8, gb_per_s: 1}\n- {devices: 4, gb_per_s: 1}\n", "f.yaml:8: links[1].devices: must be more than the 8"},
		{smallest + "links:\n- {gb_per_s: 1, devices: 8, mesh: perhaps}\n", "f.yaml:7: links[0].mesh: expected true or false"},
		{smallest + "unverified: [matrix_tflops.fp8]\n", `f.yaml:6: unverified[0]: the file has no figure "matrix_tflops.fp8"`},
		{smallest + "---\n" + smallest, "f.yaml:7: a second YAML document"},
	} {
		if _, err := Parse("f.yaml", []byte(c.file)); err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%q:\n got %v\nwant %s", c.file, err, c.want)
		}
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	want, err := Parse("f.yaml", []byte(smallest))
	if err != nil {
		t.Fatal(err)
	}
	for name, file := range map[string]string{
		"crlf.yaml": strings.ReplaceAll(smallest, "\n", "\r\n"), "bom.YML": "\ufeff" + smallest,
		"no extension": strings.TrimSpace(smallest), "marks.yaml": "---\n" + smallest + "...\n",
	} {
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, mustLookup(t, path), sameFigures); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestTheManualsFilesAreValid(t *testing.T) {
	manual, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", "devices.md"))
	if err != nil {
		t.Fatal(err)
	}
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(manual, -1)
	if len(blocks) == 0 {
		t.Fatal("the manual shows no device file")
	}
	for _, block := range blocks {
		if _, err := Parse("docs/devices.md", block[1]); err != nil {
			t.Error(err)
		}
	}
}

// FuzzParse holds that a file gives either a one-line error that names it, or a profile that can be written and read again.
func FuzzParse(f *testing.F) {
	f.Add([]byte(smallest))
	f.Add(mustLookup(f, "MI355X").YAML())
	f.Add([]byte("version: &v 1\nname: *v\nbase: GB200\nlinks: &l [{gb_per_s: 1}]\naliases: [a]\nderived: [vector_tflops]\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := Parse("f.yaml", data)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "f.yaml:") || strings.ContainsAny(err.Error(), "\n\r\x1b") {
				t.Fatalf("bad error %q", err)
			}
			return
		}
		again, err := Parse("f.yaml", p.YAML())
		if err != nil {
			t.Fatalf("%v in\n%s", err, p.YAML())
		}
		if !again.Known() || len(again.Links) != len(p.Links) || !slices.Equal(again.Unverified, p.Unverified) {
			t.Fatalf("read %+v, then %+v", p, again)
		}
		_ = p.Table().String() + Table([]*Profile{p}).String()
	})
}
