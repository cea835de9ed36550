package main

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"
)

func TestSlurmShard(t *testing.T) {
	const step = "STEP_ID=0 JOB_NODELIST=n[1-4] "
	const array = "ARRAY_TASK_MIN=2 ARRAY_TASK_MAX=8 ARRAY_TASK_STEP=2 ARRAY_TASK_COUNT=4 ARRAY_TASK_ID=6 "
	for _, c := range []struct {
		name, env string
		local     bool
		want      string // empty for an error
	}{
		{"no Slurm", "", false, "0/1"},
		{"srun", step + "PROCID=2 NTASKS=8 STEP_NUM_TASKS=4", false, "2/4"},
		{"a launcher that sets only two", "PROCID=2 NTASKS=8", false, "2/8"},
		{"batch script", "PROCID=0 NTASKS=8 JOB_NODELIST=n1", false, "0/1"},
		{"salloc", "PROCID=0 NTASKS=8 STEP_ID=4294967290", false, "0/1"},
		{"srun --pty", step + "PROCID=0 NTASKS=8 PTY_PORT=5", false, "0/1"},
		{"srun --pty, a later step", "STEP_ID=3 PROCID=0 NTASKS=8 PTY_PORT=5 TASK_PID=shell", false, "0/1"},
		{"srun in a --pty shell", "STEP_ID=1 PROCID=2 STEP_NUM_TASKS=4 PTY_PORT=5", false, "2/4"},
		{"its task 0", "STEP_ID=1 PROCID=0 STEP_NUM_TASKS=4 PTY_PORT=5", false, "0/4"},
		{"its task 0, in salloc's shell", step + "PROCID=0 STEP_NUM_TASKS=4 PTY_PORT=5 TASK_PID=task", false, "0/4"},
		{"array as a list", "ARRAY_TASK_MIN=0 ARRAY_TASK_MAX=4 ARRAY_TASK_STEP=1 ARRAY_TASK_COUNT=3 ARRAY_TASK_ID=4", false, "2/3"},
		{"array", array + "PROCID=0 JOB_NODELIST=n1", false, "2/4"},
		{"array with only a count", "ARRAY_TASK_ID=1 ARRAY_TASK_COUNT=3", false, "1/3"},
		{"srun in an array", array + step + "PROCID=1 STEP_NUM_TASKS=3", false, "7/12"},
		{"uneven array", "ARRAY_TASK_MIN=1 ARRAY_TASK_MAX=7 ARRAY_TASK_COUNT=3 ARRAY_TASK_ID=3", false, ""},
		{"array of unknown size", "ARRAY_TASK_ID=3", false, ""},
		{"local", step + "PROCID=5 NTASKS=7 STEP_TASKS_PER_NODE=2(x3),1 NODEID=2 LOCALID=1", true, "1/2"},
		{"local, last node", step + "PROCID=6 NTASKS=7 STEP_TASKS_PER_NODE=2(x3),1 NODEID=3 LOCALID=0", true, "0/1"},
		{"local, nothing said of nodes", "PROCID=2 NTASKS=8", true, "0/1"},
		{"local array", array, true, "0/1"},
		{"no number", "PROCID=x NTASKS=8", false, ""},
		{"out of range", "PROCID=8 NTASKS=8", false, ""},
	} {
		env := map[string]string{}
		for pair := range strings.FieldsSeq(c.env) {
			name, value, _ := strings.Cut(pair, "=")
			env["SLURM_"+name] = value
		}
		onTerminal := func(pid string) (has, known bool) { return pid == "shell", pid != "" }
		got, err := slurmShard(func(name string) string { return env[name] }, onTerminal, c.local)
		if (err != nil) != (c.want == "") || err == nil && got.String() != c.want {
			t.Errorf("%s: got %v, %v; want %q", c.name, got, err, c.want)
		}
	}
}

func TestDigestCommand(t *testing.T) {
	t.Setenv("SLURM_PROCID", "")
	t.Setenv("SLURM_ARRAY_TASK_ID", "")
	traces, dir := filepath.Join(t.TempDir(), "traces"), t.TempDir()
	for _, c := range []struct {
		args []string
		code int
		want string
	}{
		{[]string{"synth", "-o", traces, "--dp", "3", "--steps", "1"}, exitDone, ""},
		{[]string{"digest", traces, "-o", dir, "--shard", "0/2"}, exitDone, "shard 0/2: 2 digests written, 0 up to date"},
		{[]string{"digest", traces, "-o", dir, "--shard", "7/8"}, exitDone, "0 digests written"},
		{[]string{"digest", traces, "-o", dir}, exitDone, "1 digest written, 2 up to date"},
		{[]string{"digest", traces, "-o", dir, "--tp", "2"}, exitDone, "--tp does not change a digest"},
		{[]string{"digest", traces, "-o", dir, "--shard", "2/2"}, exitUsage, "I from 0 to N-1"},
		{[]string{"digest", traces}, exitUsage, "with -o"},
		{[]string{"digest", traces + "x", "-o", dir}, exitFailed, "check the path"},
	} {
		var out bytes.Buffer
		if code := run(c.args, &out, &out); code != c.code || !strings.Contains(out.String(), c.want) {
			t.Errorf("%q: exit %d, %q; want %d, %q", c.args, code, out.String(), c.code, c.want)
		}
	}
}
