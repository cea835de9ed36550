package spill

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestListsAreWholeWhereverTheyLie(t *testing.T) {
	type pair struct {
		a int64
		b uint8
	}
	want := make([]pair, 1001)
	for i := range want {
		want[i] = pair{int64(i) << 33, uint8(i)}
	}
	dir := t.TempDir()
	for _, place := range []string{filepath.Join(dir, "absent"), dir} {
		s := &store{file: file{dir: place}}
		ctx := context.WithValue(t.Context(), storeKey{}, s)
		first, second, names := want, want, make([]string, 1000)
		kept := &names[0]
		Move(ctx, &first)
		zeros := Make[pair](ctx, 1001)
		Move(ctx, &second)
		Move(ctx, &names)
		if !slices.Equal(zeros, make([]pair, 1001)) || &names[0] != kept {
			t.Errorf("in %s: a new list is not zero, or one with pointers was moved", place)
		}
		for i := range zeros {
			zeros[i] = pair{-1, 255}
		}
		if longer := append(slices.Clip(first), pair{-1, 255}); !slices.Equal(longer[:1001], want) || !slices.Equal(second, want) || cap(zeros) != 1001 {
			t.Errorf("in %s: the lists run into each other", place)
		}
		if moved := &first[0] != &want[0]; moved != (s.file.add(1, nil) != nil) {
			t.Errorf("in %s: moved is %t, which the file does not bear out", place, moved)
		}
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("the folder holds %v", left)
	}
}
