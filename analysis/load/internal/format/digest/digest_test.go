package digest

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/parquet-go/parquet-go"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
)

// fill gives every field below v a value other than zero. Those that may be indexes stay in range.
func fill(t testing.TB, v reflect.Value, next *int) {
	const length = 7
	*next++
	if v.Type() == reflect.TypeFor[capture.Details]() {
		var list []capture.Detail
		fill(t, reflect.ValueOf(&list).Elem(), next)
		packed := capture.PackDetails(list)
		if diff := cmp.Diff(list, packed.Unpack()); diff != "" {
			t.Errorf("pack these in capture.PackDetails (-given +unpacked):\n%s", diff)
		}
		v.Set(reflect.ValueOf(packed))
		return
	}
	if v.Type() == reflect.TypeFor[capture.Format]() {
		v.Set(reflect.ValueOf(capture.Format{Name: "toy"})) // the rest is its reader's to say
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			fill(t, v.Field(i), next)
		}
	case reflect.Slice, reflect.Array:
		if v.Kind() == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), length, length))
		}
		for i := range v.Len() {
			fill(t, v.Index(i), next)
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(t, v.Elem(), next)
	case reflect.Int16, reflect.Int32:
		v.SetInt(int64(1 + *next%(length-1)))
	case reflect.Int, reflect.Int64:
		v.SetInt(int64(*next) << 10)
	case reflect.Uint8:
		v.SetUint(uint64(*next%2*2) | uint64(capture.Launched))
	case reflect.Float64:
		v.SetFloat(float64(*next) / 3)
	case reflect.Bool:
		v.SetBool(true)
	case reflect.String:
		v.SetString(fmt.Sprint("é", *next))
	default:
		t.Fatalf("teach fill about %v", v.Type())
	}
}

func written(t testing.TB, d *Digest, version int) []byte {
	t.Helper()
	data, err := encode(d, version)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// This fails when a field is added to capture.Rank, or to anything in it, and is not stored.
func TestEveryFieldIsStored(t *testing.T) {
	want := new(Digest)
	fill(t, reflect.ValueOf(want).Elem(), new(int))
	want.Version = Version
	for i := range want.Rank.Scopes {
		want.Rank.Scopes[i].Parent = int32(i - 1) // a loop would never be left
	}
	got, err := parse(written(t, want, Version), Version)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(capture.Details{})); diff != "" {
		t.Errorf("store these in tables.go or columns.go (-written +read):\n%s", diff)
	}
}

func small(events int) *Digest {
	r := &capture.Rank{
		ID: 3, Names: []string{"gemm", "ncclKernel"}, Steps: []capture.Step{{Number: 0}},
		Ops:    []trace.Op{{Name: "aten::mm", Inputs: []trace.Arg{{Type: trace.BF16, Dims: []int64{2, 3}}}}},
		Calls:  []capture.Call{{Op: 0, Parent: capture.None}},
		Groups: []capture.Group{{Name: "tp"}},
		Comms:  []capture.Comm{{In: 64, Label: capture.None, Collective: trace.AllReduce}},
	}
	for i := range events {
		e := capture.NoRow()
		e.Start, e.Dur, e.Name, e.Stream = time.Duration(1712195495519689047+10*i), 5, int32(i%2), -7
		if i%2 == 0 {
			e.Step, e.Call, e.Flags, e.Launch, e.Phase = 0, 0, capture.Launched, e.Start-3, trace.Forward
		} else {
			e.Comm = 0
		}
		r.Events.Append(e)
	}
	return &Digest{Rank: r, Parts: 1, Version: Version}
}

func TestRoundTrip(t *testing.T) {
	for _, events := range []int{0, 1, 40_000} {
		want := small(events)
		data := written(t, want, Version)
		got, err := Read(data)
		if err != nil || !reflect.DeepEqual(want, got) || !Sniff(data) {
			t.Errorf("%d events: error %v, sniffed %v", events, err, Sniff(data))
		}
	}
}

func TestColumnsForPeople(t *testing.T) {
	data := written(t, small(2), Version)
	type event struct {
		Rank       int32   `parquet:"rank,optional"`
		Step       *int64  `parquet:"step"`
		Name       string  `parquet:"name"`
		Kind       string  `parquet:"kind"`
		Start      int64   `parquet:"start_ns"`
		Launch     *int64  `parquet:"launch_ns"`
		Shapes     *string `parquet:"shapes"`
		Collective *string `parquet:"collective"`
		Bytes      *int64  `parquet:"bytes"`
	}
	got, err := parquet.Read[event](bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]event{
		{3, new(int64(0)), "gemm", "kernel", 1712195495519689047, new(int64(1712195495519689044)), new("bf16[2,3]"), nil, nil},
		{3, nil, "ncclKernel", "kernel", 1712195495519689057, nil, nil, new("all_reduce"), new(int64(64))},
	}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAnyDamageIsRefused(t *testing.T) {
	data := written(t, small(10), Version)
	for i := range data {
		data[i] ^= 4
		_, flipped := Read(data)
		data[i] ^= 4
		if _, cut := Read(data[:i]); !errors.Is(flipped, ErrDamaged) || !errors.Is(cut, ErrDamaged) {
			t.Fatalf("at byte %d: changed, %v; cut, %v", i, flipped, cut)
		}
	}
	unsound := small(1)
	unsound.Rank.Calls[0].Parent = 0
	if _, err := Read(written(t, unsound, Version)); !errors.Is(err, ErrDamaged) {
		t.Errorf("a call inside itself: %v", err)
	}
}

func TestNewerVersionIsRefused(t *testing.T) {
	_, err := Read(written(t, small(1), Version+1))
	if !errors.Is(err, ErrNewer) || !strings.Contains(err.Error(), "upgrade rankbook") {
		t.Errorf("got %v", err)
	}
}

func TestOtherParquetIsNoDigest(t *testing.T) {
	var b bytes.Buffer
	if err := parquet.Write(&b, []struct{ Text string }{{"a"}}); err != nil || Sniff(b.Bytes()) {
		t.Errorf("error %v, sniffed %v", err, Sniff(b.Bytes()))
	}
}

func FuzzTables(f *testing.F) {
	c := &codec{version: Version}
	walk(c, small(0))
	f.Add(c.buf)
	f.Fuzz(func(t *testing.T, data []byte) {
		d, err := decodeTables(data, Version)
		if err != nil {
			return
		}
		_ = d.Rank.Check()
		first, second := &codec{version: Version}, &codec{version: Version}
		walk(first, d)
		if d, err = decodeTables(first.buf, Version); err != nil {
			t.Fatal(err)
		}
		if walk(second, d); !bytes.Equal(first.buf, second.buf) {
			t.Fatal("tables change when written and read again")
		}
	})
}

func TestNewerVersionWithAnotherChecksumIsNotToBeDeleted(t *testing.T) {
	_, err := Read([]byte("PAR1" + marker + " version=99 crc32c=00000000PAR1"))
	if !errors.Is(err, ErrNewer) || strings.Contains(err.Error(), "delete") {
		t.Errorf("the error is %v", err)
	}
}
