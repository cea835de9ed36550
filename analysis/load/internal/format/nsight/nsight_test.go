package nsight

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
	"github.com/rankbook/rankbook/internal/testprofile"
)

func made(tb testing.TB, script string) []byte {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "made.sqlite")
	if err := testprofile.Database(path, "PRAGMA page_size = 512;"+testprofile.NsightTables+script); err != nil {
		tb.Fatal(err)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	return content
}

func readBytes(t *testing.T, content []byte) ([]*capture.Rank, error) {
	return read(t.Context(), reader.Claim{File: input.FromBytes("made.sqlite", content)}, reader.Options{})
}

// workers has two processes that use one correlation id, one of them named by MPI, and a third that only copies.
const workers = `
INSERT INTO TARGET_INFO_SESSION_START_TIME VALUES (1700000000000000000);
INSERT INTO StringIds VALUES (1, 'cudaLaunchKernel_v7000'), (2, 'add');
INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (10, 20, (1 << 24) + 1, 5, 1), (30, 40, (2 << 24) + 2, 5, 1);
INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (100, 200, 0, 7, 5, 1 << 24, 2, 1, 1, 1), (100, 300, 1, 7, 5, 2 << 24, 2, 1, 1, 1);
INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES (200, 250, 0, 7, 6, 1 << 24, 64, 2, 2, 0), (1, 2, 0, 7, 6, 3 << 24, 64, 1, 1, 2);
INSERT INTO NVTX_EVENTS VALUES (5, NULL, 39, (2 << 24) + 2, 'MPI Rank 6', NULL, NULL);
`

func TestSeveralProcessesInOneFile(t *testing.T) {
	ranks, err := readBytes(t, made(t, workers))
	if err != nil || len(ranks) != 2 {
		t.Fatalf("got %d ranks and %v", len(ranks), err)
	}
	const base = 1700000000000000000
	a, b := ranks[0], ranks[1]
	if a.ID != capture.None || b.ID != 6 || a.Events.Launch[0] != base+10 || b.Events.Launch[0] != base+30 || b.Device.Index != 1 {
		t.Errorf("got rank %d with %+v, and rank %d with %+v", a.ID, a.Events, b.ID, b.Events)
	}
	if a.Name(1) != "Memcpy DtoH (Device -> Pageable)" || len(a.Warnings) != 1 || !strings.Contains(a.Warnings[0], "ran next to no kernels") {
		t.Errorf("got the copy %q and the warnings %q", a.Name(1), a.Warnings)
	}
}

func TestUnixTimesGetNoBase(t *testing.T) {
	ranks, err := readBytes(t, made(t, workers+"UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET start = start + 1700000000000000000, end = end + 1700000000000000000;"))
	if err != nil || ranks[1].Events.Start[0] != 1700000000000000100 {
		t.Errorf("got %v and %v", ranks[1].Events.Start, err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(made(f, workers))
	f.Fuzz(func(t *testing.T, content []byte) {
		ranks, _ := readBytes(t, content)
		for _, r := range ranks {
			if err := r.Check(); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func FuzzPayload(f *testing.F) {
	f.Add(make([]byte, 48), int64(8))
	f.Fuzz(func(t *testing.T, payload []byte, offset int64) {
		s := schemas{{0, 0}: {"Message size [bytes]": {max(0, offset), 8}}}
		if args := s.decode(hex.EncodeToString(payload)); args.Bytes < capture.None {
			t.Errorf("the size is %d", args.Bytes)
		}
	})
}
