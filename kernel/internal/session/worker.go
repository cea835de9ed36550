package session

import (
	"encoding/json"
	"os"
	"os/exec"

	"github.com/rankbook/rankbook/kernel/internal/link"
)

// worker is a running worker process.
type worker struct {
	cmd      *exec.Cmd
	commands *os.File
	done     chan link.Event // the end of each cell
	gone     chan struct{}   // closed when it has exited and its output has been passed on
	report   string          // what Go's runtime printed, if it crashed
}

// send ignores failure: a worker that cannot be reached is about to be seen gone.
func (w *worker) send(command link.Command) { _ = json.NewEncoder(w.commands).Encode(command) }

func (w *worker) dead() bool {
	select {
	case <-w.gone:
		return true
	default:
		return false
	}
}

// cause says how a worker that is gone ended.
func (w *worker) cause() crash { return readCrash(w.report, w.cmd.ProcessState.String()) }
