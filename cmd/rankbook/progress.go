package main

import (
	"context"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/rankbook/rankbook/internal/progress"
)

// withProgress does the work, showing its progress if standard error is a
// terminal and the work lasts long enough to need it. The bar is gone on return.
func withProgress(cmd *cobra.Command, work func(context.Context) error) error {
	stderr, ok := cmd.ErrOrStderr().(*os.File)
	if !ok || !term.IsTerminal(int(stderr.Fd())) {
		return work(cmd.Context())
	}
	var latest atomic.Pointer[progress.Update]
	latest.Store(&progress.Update{Stage: "starting"})
	finished, cleared := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(cleared)
		select {
		case <-finished:
		case <-time.After(250 * time.Millisecond):
			showBar(stderr, &latest, finished)
		}
	}()
	defer func() {
		close(finished)
		<-cleared
	}()
	return work(progress.With(cmd.Context(), func(u progress.Update) { latest.Store(&u) }))
}

func showBar(w io.Writer, latest *atomic.Pointer[progress.Update], finished <-chan struct{}) {
	const ticks = 1000
	bars := mpb.New(mpb.WithOutput(w), mpb.WithWidth(40))
	stage := decor.Any(func(decor.Statistics) string { return latest.Load().Stage }, decor.WC{W: 12, C: decor.DindentRight | decor.DextraSpace})
	bar := bars.AddBar(ticks, mpb.PrependDecorators(stage), mpb.AppendDecorators(decor.Percentage()))
	for tick := time.Tick(100 * time.Millisecond); ; {
		// A full bar would end itself, and another stage may follow.
		u := latest.Load()
		bar.SetCurrent(min(ticks-1, int64(ticks*float64(u.Done)/float64(max(1, u.Total, u.Done)))))
		select {
		case <-tick:
		case <-finished:
			bar.Abort(true)
			bars.Wait()
			return
		}
	}
}
