//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rankbook/rankbook/internal/testenv"
)

// cluster is a Slurm of one node on loopback. It has its own key, socket, ports
// and configuration, so it never meets one that the machine may have.
type cluster struct {
	t   *testing.T
	dir string
	env []string
}

func orFail[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func startCluster(t *testing.T) *cluster {
	t.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin")
	for _, program := range []string{"munged", "slurmctld", "slurmd", "sinfo", "srun", "sbatch", "scancel"} {
		testenv.Program(t, program)
	}
	// The test's own folder has too long a name for the sockets in it.
	c := &cluster{t: t, dir: orFail(os.MkdirTemp("", "slurm"))(t)}
	t.Cleanup(func() { os.RemoveAll(c.dir) })
	c.env = append(slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "SLURM") || strings.HasPrefix(v, "SBATCH") || strings.HasPrefix(v, "SRUN")
	}), "SLURM_CONF="+c.dir+"/slurm.conf")
	c.write("munge.key", rand.Text()+rand.Text())
	c.write("slurm.conf", c.configuration())
	c.write("plugstack.conf", "")

	c.daemon("munged", "--foreground", "--force", "--key-file=munge.key", "--socket="+c.dir+"/munge.socket", "--pid-file=munged.pid", "--seed-file=munged.seed")
	c.await("munged", func() bool { _, err := os.Stat(c.dir + "/munge.socket"); return err == nil })
	c.daemon("slurmctld", "-D")
	c.daemon("slurmd", "-D", "-N", "node")
	c.await("the node", func() bool { out, _ := c.run("sinfo", "-h", "-o", "%t"); return strings.TrimSpace(out) == "idle" })
	t.Cleanup(func() {
		if t.Failed() {
			_, _ = c.run("scancel", "--partition=test")
		}
	})
	return c
}

func (c *cluster) configuration() string {
	var ports []int
	for range 2 {
		l := orFail(net.Listen("tcp", "127.0.0.1:0"))(c.t)
		defer l.Close()
		ports = append(ports, l.Addr().(*net.TCPAddr).Port)
	}
	host, _, _ := strings.Cut(orFail(os.Hostname())(c.t), ".")
	// Slurm can listen on its host name's address or on all. Where the name is
	// not loopback's it must be all, and the private key keeps others out.
	listen := ""
	if hosts, _ := os.ReadFile("/etc/hosts"); slices.ContainsFunc(strings.Split(string(hosts), "\n"), func(line string) bool {
		words := strings.Fields(line)
		return len(words) > 1 && words[0] == "127.0.0.1" && slices.Contains(words, host)
	}) {
		listen = "CommunicationParameters=NoCtldInAddrAny,NoInAddrAny"
	}
	return fmt.Sprintf(`ClusterName=test
SlurmctldHost=%[1]s(127.0.0.1)
SlurmctldPort=%[2]d
SlurmdPort=%[3]d
SlurmUser=%[4]s
SlurmdUser=%[4]s
AuthType=auth/munge
AuthInfo=socket=%[5]s/munge.socket
StateSaveLocation=%[5]s/state
SlurmdSpoolDir=%[5]s/spool
SlurmctldPidFile=%[5]s/slurmctld.pid
SlurmdPidFile=%[5]s/slurmd.pid
PlugStackConfig=%[5]s/plugstack.conf
%[6]s
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MessageTimeout=60
ReturnToService=2
NodeName=node NodeHostname=%[1]s NodeAddr=127.0.0.1 CPUs=4 RealMemory=1000
PartitionName=test Nodes=node Default=YES State=UP
`, host, ports[0], ports[1], orFail(user.Current())(c.t).Username, c.dir, listen)
}

func (c *cluster) write(name, content string) {
	if err := os.WriteFile(filepath.Join(c.dir, name), []byte(content), 0o600); err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = c.dir, c.env, 10*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} // should the test itself be killed
	return cmd
}

func (c *cluster) daemon(name string, args ...string) {
	ctx, stop := context.WithCancel(context.Background())
	log := orFail(os.Create(filepath.Join(c.dir, name+".log")))(c.t)
	cmd := c.command(ctx, name, args...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() {
		stop()
		_ = cmd.Wait() // it ends by our signal
		log.Close()
		if said, _ := os.ReadFile(log.Name()); c.t.Failed() {
			c.t.Logf("%s said:\n%s", name, said)
		}
	})
}

func (c *cluster) run(name string, args ...string) (string, error) {
	ctx, stop := context.WithTimeout(context.Background(), 2*time.Minute)
	defer stop()
	out, err := c.command(ctx, name, args...).CombinedOutput()
	return string(out), err
}

func (c *cluster) succeed(name string, args ...string) string {
	c.t.Helper()
	out, err := c.run(name, args...)
	if err != nil {
		c.t.Fatalf("%s %q: %v\n%s%s", name, args, err, out, c.read("*.out"))
	}
	return out
}

func (c *cluster) glob(pattern string) []string {
	return orFail(filepath.Glob(filepath.Join(c.dir, pattern)))(c.t)
}

func (c *cluster) read(pattern string) (all string) {
	for _, name := range c.glob(pattern) {
		all += string(orFail(os.ReadFile(name))(c.t))
	}
	return all
}

func (c *cluster) await(what string, ready func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(time.Minute); !ready(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("waited a minute for %s", what)
		}
	}
}

func TestDigestUnderSlurm(t *testing.T) {
	c := startCluster(t)
	rankbook := orFail(exec.LookPath("rankbook"))(t) // this program, which TestMain has put first on the PATH
	c.env = append(c.env, "RANKBOOK="+rankbook, "GORACE=atexit_sleep_ms=0")
	c.succeed(rankbook, "synth", "-o", "traces", "--tp", "2", "--dp", "2", "--pp", "2", "--steps", "2", "--gzip")
	want := c.succeed(rankbook, "analyze", "traces", "--json")
	sameAsAlone := func(digests string) {
		t.Helper()
		if n := len(c.glob(digests + "/*")); n != 8 || c.succeed(rankbook, "analyze", digests, "--json") != want {
			t.Errorf("the %d files in %s do not give the JSON that the traces do", n, digests)
		}
	}

	// Task 1 is also given a pipe to read, which holds it up until it is killed.
	if err := syscall.Mkfifo(filepath.Join(c.dir, "pipe"), 0o600); err != nil {
		t.Fatal(err)
	}
	ended := make(chan error, 1)
	go func() {
		_, err := c.run("srun", "--ntasks=4", "sh", "-c",
			`if [ "$SLURM_PROCID" = 1 ]; then echo $$ >victim; set -- pipe; fi; exec "$RANKBOOK" digest traces "$@" -o out/digests`)
		ended <- err
	}()
	c.await("the other tasks", func() bool {
		return len(c.glob("out/digests/rank-*")) == 6 && strings.HasSuffix(c.read("victim"), "\n")
	})
	if err := syscall.Kill(orFail(strconv.Atoi(strings.TrimSpace(c.read("victim"))))(t), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	if err := <-ended; err == nil {
		t.Error("srun did not notice the killed task")
	}
	if out := c.succeed(rankbook, "analyze", "out/digests"); !strings.Contains(out, "ranks 1, 5") || !strings.Contains(out, "missing") {
		t.Errorf("the killed task's ranks are not reported as missing:\n%s", out)
	}

	c.succeed("sbatch", "--wait", "--nodes=1", "--ntasks-per-node=4", "--cpus-per-task=1", "--mem=0", "--output=again.out",
		filepath.Join(testenv.Root(t), "docs", "digest.sbatch"), "traces", "out")
	if log := c.read("again.out"); !strings.Contains(log, "shard 1/4: 2 digests written, 0 up") || strings.Count(log, "0 digests written, 2 up") != 3 {
		t.Errorf("the second run did not do just what was left:\n%s", log)
	}
	if reports := c.glob("out/report.*"); len(reports) != 3 {
		t.Errorf("the script wrote %q", reports)
	}
	sameAsAlone("out/digests")

	// Each job of the array may have two tasks but runs alone, so there are two shards and not four.
	c.succeed("sbatch", "--wait", "--array=1-2", "--ntasks=2", "--output=array%a.out", `--wrap="$RANKBOOK" digest traces -o array`)
	sameAsAlone("array")

	c.succeed("sbatch", "--wait", "--array=0,2,4", "--output=list%a.out", `--wrap="$RANKBOOK" digest traces -o list`)
	sameAsAlone("list")

	// A shell works alone though its job has two tasks, and an srun typed into it shares the work.
	c.write("shell.sh", `[ "$SLURM_PROCID" = 0 ] || exit 0
"$RANKBOOK" digest traces -o shell >shell.out 2>&1
srun --overlap --ntasks=2 "$RANKBOOK" digest traces -o nested >nested.out 2>&1 </dev/null
`)
	testenv.Program(t, "script") // lends srun the terminal that --pty needs
	c.succeed("script", "--quiet", "--return", "--command", "srun --ntasks=2 --pty sh shell.sh", "terminal.log")
	if alone, nested := c.read("shell.out"), c.read("nested.out"); !strings.HasPrefix(alone, "8 digests written") || strings.Count(nested, "/2: 4 digests written") != 2 {
		t.Errorf("in a --pty shell:\n%s\nand under srun inside it:\n%s", alone, nested)
	}
	sameAsAlone("nested")

	if out := c.succeed("srun", "--ntasks=2", rankbook, "digest", "--local", "traces", "-o", "local"); strings.Count(out, "4 digests written") != 2 {
		t.Errorf("the node's tasks did not share its traces:\n%s", out)
	}
	sameAsAlone("local")

	// A limit on the size of files stands in for a full disk.
	out, err := c.run("sh", "-c", `ulimit -f 4; exec "$RANKBOOK" digest traces -o full`)
	if left := c.glob("full/*"); err == nil || len(left) > 0 || !strings.Contains(out, "has room") {
		t.Errorf("on a full disk: %v, %q, leaving %q", err, out, left)
	}
}
