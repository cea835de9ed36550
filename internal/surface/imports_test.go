package surface

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/rankbook/rankbook/internal/testenv"
)

// Every notebook cell that uses a job is linked with all that package analysis imports.
func TestAnalysisImportsLittle(t *testing.T) {
	config := &packages.Config{Mode: packages.NeedName | packages.NeedImports | packages.NeedDeps, Dir: testenv.Root(t)}
	roots, err := packages.Load(config, "./analysis")
	if err != nil || packages.PrintErrors(roots) > 0 {
		t.Fatalf("loading the packages: %v", err)
	}
	const module = "github.com/rankbook/rankbook/"
	// The planner is for analysis.Plan, which has no job to reach it through.
	internal := []string{"answers", "tally", "stage/plan/budget", "stage/plan/model", "stage/plan/search"}
	libraries := []string{module, "go.yaml.in/yaml/", "golang.org/x/sync/", "golang.org/x/text/"}
	for p := range packages.Postorder(roots) {
		host, _, _ := strings.Cut(p.PkgPath, "/")
		if name, ok := strings.CutPrefix(p.PkgPath, module+"analysis/internal/"); ok && !slices.Contains(internal, name) {
			t.Errorf("analysis imports %s; reach it through package answers", name)
		}
		if strings.Contains(host, ".") && !slices.ContainsFunc(libraries, func(prefix string) bool { return strings.HasPrefix(p.PkgPath, prefix) }) {
			t.Errorf("analysis imports the library %s", p.PkgPath)
		}
	}
}
