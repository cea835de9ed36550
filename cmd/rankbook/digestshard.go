package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// shard is one of count shares of the work. As a flag it is spelt I/N.
type shard struct{ index, count int }

func (s *shard) Type() string { return "I/N" }

func (s *shard) String() string {
	if s.count == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", s.index, s.count)
}

func (s *shard) Set(value string) error {
	before, after, _ := strings.Cut(value, "/")
	index, errIndex := strconv.Atoi(strings.TrimSpace(before))
	count, errCount := strconv.Atoi(strings.TrimSpace(after))
	if errIndex != nil || errCount != nil || index < 0 || index >= count {
		return errors.New("give I/N, with I from 0 to N-1, such as 0/4")
	}
	*s = shard{index, count}
	return nil
}

// slurm reads the numbers in Slurm's environment, and keeps the first fault.
type slurm struct {
	getenv     func(string) string
	onTerminal func(pid string) (has, known bool)
	err        error
}

func (s *slurm) number(name string, otherwise int) int {
	value := s.getenv(name)
	if value == "" {
		return otherwise
	}
	n, err := strconv.ParseUint(value, 10, 31)
	if err != nil {
		s.err = cmp.Or(s.err, fmt.Errorf("%s is %q, which is no count", name, value))
		return otherwise
	}
	return int(n)
}

// slurmShard returns this process's share among the tasks of its step and the
// jobs of its array or, if local, among the step's tasks on this node.
func slurmShard(getenv func(string) string, onTerminal func(pid string) (has, known bool), local bool) (shard, error) {
	s := &slurm{getenv: getenv, onTerminal: onTerminal}
	task, job := shard{0, 1}, shard{0, 1}
	switch {
	case !s.inStep():
	case local:
		task = s.onNode()
	default:
		task = shard{s.number("SLURM_PROCID", 0), s.number("SLURM_STEP_NUM_TASKS", s.number("SLURM_NTASKS", 1))}
	}
	if !local && getenv("SLURM_ARRAY_TASK_ID") != "" {
		job = s.inArray()
	}
	if s.err == nil && task.index >= task.count {
		s.err = fmt.Errorf("the environment says that this is Slurm's task %d of %d", task.index, task.count)
	}
	return shard{job.index*task.count + task.index, job.count * task.count}, s.err
}

// inStep reports whether srun started this process along with its peers. A
// batch script and an interactive shell are told how many tasks the job may
// have, and that they are task 0, but run alone.
func (s *slurm) inStep() bool {
	if s.getenv("SLURM_PROCID") == "" || s.inShell() {
		return false
	}
	if id := s.getenv("SLURM_STEP_ID"); id != "" {
		_, err := strconv.ParseUint(id, 10, 31) // the batch and interactive steps have numbers near 2^32
		return err == nil
	}
	return s.getenv("ENVIRONMENT") != "BATCH" && s.getenv("SLURM_JOB_NODELIST") == ""
}

// inShell tells the shell of srun --pty from the tasks of an srun typed into it, which
// inherit all its variables. The shell is task 0, and alone has a terminal.
func (s *slurm) inShell() bool {
	if s.getenv("SLURM_PTY_PORT") == "" || s.number("SLURM_PROCID", 0) > 0 {
		return false
	}
	if has, known := s.onTerminal(s.getenv("SLURM_TASK_PID")); known {
		return has
	}
	return cmp.Or(s.getenv("SLURM_STEP_ID"), "0") == "0" // the shell is mostly its job's first step
}

// onTerminal asks Linux whether a process has a controlling terminal.
func onTerminal(pid string) (has, known bool) {
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	_, _, named := bytes.Cut(stat, []byte(") "))
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]) // state, parent, group, session, terminal
	if !named || len(fields) < 5 {
		return false, false
	}
	return string(fields[4]) != "0", true
}

// onNode reads a list such as "2(x3),1": two tasks on each of three nodes, then one.
func (s *slurm) onNode() shard {
	list := cmp.Or(s.getenv("SLURM_STEP_TASKS_PER_NODE"), s.getenv("SLURM_TASKS_PER_NODE"))
	if list == "" {
		return shard{0, 1}
	}
	node := s.number("SLURM_NODEID", 0)
	for item := range strings.SplitSeq(list, ",") {
		tasks, nodes := 0, 1
		if n, _ := fmt.Sscanf(item, "%d(x%d)", &tasks, &nodes); n == 0 {
			break
		}
		if node -= nodes; node < 0 {
			return shard{s.number("SLURM_LOCALID", 0), tasks}
		}
	}
	s.err = cmp.Or(s.err, fmt.Errorf("this node is not in Slurm's list of tasks per node, %q", list))
	return shard{0, 1}
}

func (s *slurm) inArray() shard {
	id, first := s.number("SLURM_ARRAY_TASK_ID", 0), s.number("SLURM_ARRAY_TASK_MIN", 0)
	step, last := max(1, s.number("SLURM_ARRAY_TASK_STEP", 1)), s.number("SLURM_ARRAY_TASK_MAX", -1)
	// A list such as 0,2,4 states no step. If it is uneven after all, some job falls between the steps and fails.
	if gaps := s.number("SLURM_ARRAY_TASK_COUNT", 1) - 1; gaps > 0 && last > first && (last-first)%gaps == 0 {
		step = (last - first) / gaps
	}
	spanned := (last-first)/step + 1
	job := shard{(id - first) / step, s.number("SLURM_ARRAY_TASK_COUNT", spanned)}
	if last >= 0 && job.count != spanned || id < first || (id-first)%step != 0 || job.index >= job.count {
		s.err = cmp.Or(s.err, errors.New("the job array's indexes are not an evenly spaced range"))
	}
	return job
}
