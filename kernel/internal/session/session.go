// Package session runs one notebook's cells: it compiles each, has the worker
// process run it, and passes on what it shows. The Jupyter kernel and rankbook
// run are both built on it.
//
// Apart from Close, a Session's methods must not be called at the same time.
package session

import (
	"context"
	"fmt"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/rankbook/rankbook/kernel/internal/cell"
	"github.com/rankbook/rankbook/kernel/internal/link"
	"github.com/rankbook/rankbook/kernel/internal/toolchain"
)

// Options say how to start a session.
type Options struct {
	Source fs.FS  // rankbook's source
	Dir    string // where cells run; empty for the current folder
	// Preload looks up, in the background, every package that needs no import, so
	// that the first cell to name one is as quick as the second.
	Preload bool
}

// Session is a notebook's state.
type Session struct {
	options Options
	home    string // the notebook's folder, whatever %cd does
	life    context.Context
	end     context.CancelFunc
	tasks   sync.WaitGroup

	ready     chan struct{} // closed when the fields down to setUpErr are set
	workspace *toolchain.Workspace
	program   string
	setUpErr  error

	fset     *token.FileSet
	packages map[string]*types.Package
	scope    *cell.Scope
	sources  map[string]string // cells by name, for tracebacks
	outlet   outlet

	mu     sync.Mutex // guards worker, against Close
	worker *worker
}

// Request is a cell to run.
type Request struct {
	Name string // such as In[3]
	Code string
	// Output is given what the cell shows, and afterwards what its goroutines do,
	// until the next cell runs. Calls never overlap.
	Output func(Output)
	// Interrupts carries the user's requests to stop. The first asks the cell to;
	// the second restarts the worker.
	Interrupts <-chan struct{}
}

// New returns a session, which gets ready in the background.
func New(options Options) *Session {
	s := &Session{options: options, fset: token.NewFileSet(), packages: map[string]*types.Package{}, sources: map[string]string{}}
	s.life, s.end = context.WithCancel(context.Background())
	s.home, _ = filepath.Abs(options.Dir) // without it, links are as their paths were given
	s.resetScope()
	s.startSetUp()
	return s
}

func (s *Session) resetScope() {
	s.scope = cell.NewScope(cell.Config{
		Files: s.fset, Runtime: toolchain.RuntimePackage, SQL: toolchain.SQLPackage, Table: toolchain.Module + "/analysis/table",
		Packages: toolchain.PublicPackages(s.options.Source),
		Renamed: map[string]string{
			"display": toolchain.DisplayPackage,
			"github.com/gopherdata/gophernotes/display": toolchain.DisplayPackage,
		},
		Dir: func(path string) string {
			library, _ := s.workspace.Library(path)
			return library.Dir
		},
	})
}

func (s *Session) startSetUp() {
	ready := make(chan struct{})
	s.ready = ready
	s.tasks.Go(func() {
		err := s.setUp()
		s.setUpErr = err
		close(ready)
		if err == nil && s.options.Preload {
			// A failure will be met again, and reported, by the cell that needs the package.
			_ = s.workspace.Build(s.life, slices.Concat(cell.Standard, toolchain.PublicPackages(s.options.Source))...)
		}
	})
}

func (s *Session) setUp() error {
	tools, err := toolchain.Open(s.life, s.options.Source)
	if err != nil {
		return err
	}
	if s.program, err = tools.Worker(s.life); err != nil {
		return err
	}
	s.workspace, err = tools.NewWorkspace()
	return err
}

// Ready waits until cells can run. After a failure, the next call tries again:
// the user may have installed what was missing.
func (s *Session) Ready(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-s.ready:
	}
	err := s.setUpErr
	if err != nil {
		s.startSetUp()
	}
	return err
}

// Close stops the worker and removes the session's files.
func (s *Session) Close() {
	s.end()
	s.mu.Lock()
	w := s.worker
	s.mu.Unlock()
	if w != nil {
		w.kill()
		<-w.gone
	}
	s.tasks.Wait()
	if s.workspace != nil {
		s.workspace.Close()
	}
}

// WorkerPID returns the worker's process id, or 0 if none has been started.
func (s *Session) WorkerPID() int {
	if s.worker == nil {
		return 0
	}
	return s.worker.cmd.Process.Pid
}

// Execute runs a cell, and returns why it failed, if it did.
func (s *Session) Execute(ctx context.Context, request Request) *Failure {
	s.outlet.begin(request.Output)
	defer s.outlet.finish()
	s.sources[request.Name] = request.Code
	if s.worker != nil && s.worker.dead() {
		s.outlet.note("The worker ended after the last cell (%s). A new one takes its place: variables are lost, so run the earlier cells again.", s.worker.cause().Value)
		s.forgetWorker()
	}
	program, plugin, err := s.prepare(ctx, request)
	if plugin != "" {
		defer os.Remove(plugin)
	}
	if err != nil {
		return s.explain(err)
	}
	for _, note := range program.Notes {
		s.outlet.note("Note: %s", note)
	}
	if plugin == "" {
		program.Commit(0)
		return nil
	}
	if err := s.ensureWorker(); err != nil {
		return s.explain(err)
	}
	done, failure := s.await(ctx, plugin, request.Interrupts)
	if failure != nil {
		s.forgetWorker()
		return failure
	}
	if done.Dir != "" {
		s.options.Dir = done.Dir
	}
	if done.Failure == nil || done.Failure.Name != "LoadError" {
		program.Commit(done.Reached)
	}
	return s.explainRun(request.Name, done.Failure)
}

// prepare compiles a cell into a plugin, until it is interrupted.
func (s *Session) prepare(ctx context.Context, request Request) (program *cell.Program, plugin string, err error) {
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	interrupted := false
	watcher.Go(func() { interrupted = s.watchBuild(ctx, cancel, request.Interrupts) })
	defer func() {
		// The cell compiler runs on whatever is typed, and must not take the kernel with it.
		if fault := recover(); fault != nil {
			err = fmt.Errorf("rankbook could not compile this cell (%v); try writing it another way, and please report it", fault)
		}
		cancel()
		watcher.Wait()
		if interrupted {
			err = context.Canceled
		}
	}()
	c, err := s.scope.Parse(request.Name, request.Code)
	if err != nil {
		return nil, "", err
	}
	if err := s.Ready(ctx); err != nil {
		return nil, "", err
	}
	if err := s.workspace.Refresh(ctx); err != nil {
		return nil, "", err
	}
	for _, command := range c.Commands {
		if err := s.command(ctx, command); err != nil {
			return nil, "", err
		}
	}
	if program, err = s.scope.Compile(c, s.importer(ctx, true)); err != nil || len(program.Packages) == 0 {
		return program, "", err
	}
	for _, pkg := range program.Packages {
		if err := s.workspace.Build(ctx, pkg.Imports...); err != nil {
			return nil, "", err
		}
		if err := s.workspace.Compile(ctx, pkg.Path, pkg.Source); err != nil {
			return nil, "", err
		}
	}
	plugin, err = s.workspace.Link(ctx, program.Packages[len(program.Packages)-1].Path)
	return program, plugin, err
}

// watchBuild cancels a build at an interrupt, and says why one takes long.
func (s *Session) watchBuild(ctx context.Context, cancel func(), interrupts <-chan struct{}) (interrupted bool) {
	const patience = 5 * time.Second
	start, shown := time.Now(), false
	id := fmt.Sprint(link.ProgressPrefix, start.UnixNano())
	defer func() {
		if shown {
			s.outlet.status(id, "", true)
		}
	}()
	for wait := patience; ; wait = time.Second {
		select {
		case <-ctx.Done():
			return false
		case <-interrupts:
			cancel()
			return true
		case <-time.After(wait):
			s.outlet.status(id, fmt.Sprintf("Compiling packages on their first use, which can take a few minutes (%.0f s)", time.Since(start).Seconds()), shown)
			shown = true
		}
	}
}

func (s *Session) ensureWorker() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.worker != nil || s.life.Err() != nil {
		return s.life.Err()
	}
	if _, err := os.Stat(s.options.Dir); err != nil {
		s.options.Dir = "" // a cell removed the folder that it was in
	}
	w, err := startWorker(s.program, s.options.Dir, s.home, &s.outlet)
	if err != nil {
		return fmt.Errorf("cannot start the kernel's worker: %w; if the cache is on a file system that runs no programs, set RANKBOOK_CACHE to another folder", err)
	}
	s.worker = w
	return nil
}

func (s *Session) forgetWorker() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.worker = nil
	s.resetScope()
}

// await has the worker run a plugin. It returns a failure if that cost the worker.
func (s *Session) await(ctx context.Context, plugin string, interrupts <-chan struct{}) (link.Event, *Failure) {
	// A second interrupt hard on the first must not cost a cell that was stopping its variables.
	const grace = 2 * time.Second
	w := s.worker
	w.send(link.Command{Plugin: plugin})
	var overdue <-chan time.Time
	asked, late, insisted, killed := false, false, false, false
	for cancelled := ctx.Done(); ; {
		stop := false
		select {
		case done := <-w.done:
			if !killed {
				return done, nil
			}
		case <-w.gone:
			if killed {
				return link.Event{}, newFailure("Interrupted", "the cell did not stop, so the worker was restarted"+variablesLost)
			}
			return link.Event{}, s.explainCrash(w.cause())
		case <-cancelled:
			cancelled, stop, insisted = nil, true, true
		case <-interrupts:
			stop, insisted = true, insisted || asked
		case <-overdue:
			if late = true; !insisted {
				s.outlet.note("The cell has not stopped yet. Interrupt again to restart the worker, which loses the variables.")
			}
		}
		if stop && !asked {
			asked, overdue = true, time.After(grace)
			w.send(link.Command{Interrupt: true})
		}
		if late && insisted && !killed {
			killed = true
			w.kill()
		}
	}
}
