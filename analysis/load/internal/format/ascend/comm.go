package ascend

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
)

// operation is what the files say of one communication operation besides its name and times.
type operation struct {
	communicator string // its group's name, which only the database gives
	hash         string // of that name
	groupSize    int
	count        int64 // of elements, or None
	dataType     trace.DType
	moved        int64 // bytes over this rank's links
	from, to     int   // places in the group of the two ends of a transfer: None, or severalEnds
	twin         bool  // the AI CPU's half of a fused kernel
}

const severalEnds = -2

func newOperation() *operation {
	return &operation{count: capture.None, from: capture.None, to: capture.None}
}

func (o *operation) link(from, to int) {
	switch {
	case from == to:
	case o.from == capture.None:
		o.from, o.to = from, to
	case min(from, to) != min(o.from, o.to) || max(from, to) != max(o.from, o.to):
		o.from, o.to = severalEnds, severalEnds
	}
}

// operations indexes the communication tasks by name.
func (rec *record) operations() map[int32][]int32 {
	if rec.byName == nil {
		rec.byName = map[int32][]int32{}
		for i := range rec.tasks {
			if t := &rec.tasks[i]; t.comm != nil {
				rec.byName[t.Name] = append(rec.byName[t.Name], int32(i))
			}
		}
		for _, same := range rec.byName {
			slices.SortStableFunc(same, func(a, b int32) int { return cmp.Compare(rec.tasks[a].Start, rec.tasks[b].Start) })
		}
	}
	return rec.byName
}

// operationNear finds an operation by name. Two groups can give theirs the same one, and then the time decides.
func (rec *record) operationNear(name string, start time.Duration) *task {
	i, ok := rec.names[name]
	same := rec.operations()[i]
	if !ok || len(same) == 0 {
		return nil
	}
	n := sort.Search(len(same)-1, func(n int) bool {
		return rec.tasks[same[n]].Start/2+rec.tasks[same[n+1]].Start/2 >= start
	})
	return &rec.tasks[same[n]]
}

// operationName is a name such as "hcom_allReduce__170_1_1" or "AllGatherMatmulAicpu_903_0_1", taken apart.
type operationName struct {
	kind   string
	digits string // the last three of the group's hash
	seq    int64
}

var operationPattern = regexp.MustCompile(`^(.*?)_+(\d{1,3})_(\d{1,15})_\d+$`)

func parseOperation(name string) (operationName, bool) {
	if !strings.HasPrefix(name, "hcom_") && !strings.Contains(name, "Aicpu") {
		return operationName{kind: name, seq: capture.None}, false
	}
	m := operationPattern.FindStringSubmatch(name)
	if m == nil {
		return operationName{kind: name, seq: capture.None}, false
	}
	seq, _ := strconv.ParseInt(m[3], 10, 64) // the pattern leaves only digits
	return operationName{kind: m[1], digits: strings.Repeat("0", 3-len(m[2])) + m[2], seq: seq}, true
}

// collectives is in the order in which to try them, since some words hold others.
var collectives = []struct {
	word string
	kind trace.Collective
}{
	{"batchsendrecv", trace.SendRecv}, {"alltoall", trace.AllToAll}, {"moedistribute", trace.AllToAll},
	{"reducescatter", trace.ReduceScatter}, {"allreduce", trace.AllReduce}, {"allgather", trace.AllGather},
	{"broadcast", trace.Broadcast}, {"reduce", trace.Reduce}, {"scatter", trace.Scatter}, {"gather", trace.Gather},
	{"barrier", trace.Barrier}, {"send", trace.Send}, {"receive", trace.Recv}, {"recv", trace.Recv},
}

func collectiveOf(name string) trace.Collective {
	name = strings.ToLower(name)
	for _, c := range collectives {
		if strings.Contains(name, c.word) {
			return c.kind
		}
	}
	return trace.UnknownCollective
}

// hashOf returns the number by which HCCL's files know a communicator.
func hashOf(communicator string) string {
	var high, low uint32
	for _, c := range []byte(communicator) {
		high, low = 29*high+uint32(c), 131*low+uint32(c)
	}
	return strconv.FormatUint(uint64(high)<<32|uint64(low), 10)
}

func lastDigits(hash string) string { return ("000" + hash)[len(hash):] }

// groupNamed returns the group of the communicator with that name, adding it if need be.
func (rec *record) groupNamed(communicator string) int32 {
	return rec.group(hashOf(communicator), communicator)
}

func (rec *record) group(hash, name string) int32 {
	i, ok := rec.groupByHash[hash]
	if !ok {
		i = int32(len(rec.rank.Groups))
		rec.groupByHash[hash], rec.rank.Groups = i, append(rec.rank.Groups, capture.Group{Name: name})
	}
	return i
}

// A group whose communicator's name is not known is named after its hash, or the last digits of that.
const unnamed = "hccl_"

// describeCommunication gives each operation, and each fused kernel, its Comm.
func (rec *record) describeCommunication() {
	rec.dropTwins()
	r := &rec.rank
	for i := range rec.tasks {
		if o := rec.tasks[i].comm; o != nil && o.communicator != "" {
			rec.groupNamed(o.communicator)
		}
	}
	for i := range rec.tasks {
		if o := rec.tasks[i].comm; o != nil && o.hash != "" {
			rec.group(o.hash, unnamed+o.hash)
		}
	}
	byDigits := map[string][]int32{}
	for hash, g := range rec.groupByHash {
		byDigits[lastDigits(hash)] = append(byDigits[lastDigits(hash)], g)
		if r.Groups[g].Size == 0 {
			r.Groups[g].Size = rec.leastSize[hash]
		}
	}
	for i := range rec.tasks {
		t := &rec.tasks[i]
		if t.comm == nil {
			continue
		}
		name, _ := parseOperation(r.Names[t.Name])
		c := capture.NoComm()
		c.Collective, c.Seq, c.Type, c.Fused = collectiveOf(name.kind), name.seq, t.comm.dataType, fusedName(name.kind)
		c.Label = rec.name(name.kind)
		switch same := byDigits[name.digits]; {
		case t.comm.communicator != "":
			c.Group = rec.groupNamed(t.comm.communicator)
		case t.comm.hash != "":
			c.Group = rec.groupByHash[t.comm.hash]
		case len(same) == 1:
			c.Group = same[0]
		case len(same) > 1:
			rec.ambiguous++
		case name.digits != "":
			c.Group = rec.group(name.digits, unnamed+name.digits)
		}
		var g capture.Group
		if c.Group != capture.None {
			if kept := &r.Groups[c.Group]; kept.Members == nil {
				kept.Size = max(kept.Size, t.comm.groupSize)
			}
			g = r.Groups[c.Group]
			if t.Stream == 0 {
				t.Stream = firstGroupStream + c.Group
			}
		}
		t.comm.measure(&c, g)
		c.Peer = t.comm.peer(c.Collective, g, r.ID)
		t.Comm, r.Comms = int32(len(r.Comms)), append(r.Comms, c)
	}
	if rec.ambiguous > 0 {
		rec.warnf("%s: the group of %d communication operations is not known, since two groups' names end alike; profile at Level1, which writes communication.json",
			r.Files[0], rec.ambiguous)
	}
	dropRepeatedSeqs(r)
	rec.pairFused()
}

// firstGroupStream numbers the streams of operations, which the files leave out: each group runs on its own.
const firstGroupStream = 1000

// dropRepeatedSeqs forgets the numbering of a group in which a number comes twice, as when it starts again in each step.
func dropRepeatedSeqs(r *capture.Rank) {
	type place struct {
		group int32
		seq   int64
	}
	seen, repeats := map[place]bool{}, map[int32]bool{}
	for _, c := range r.Comms {
		p := place{c.Group, c.Seq}
		repeats[c.Group], seen[p] = repeats[c.Group] || seen[p], true
	}
	for i := range r.Comms {
		if c := &r.Comms[i]; repeats[c.Group] {
			c.Seq = capture.None
		}
	}
}

// leastMeasured is the size below which the bytes on the links are mostly HCCL's own signals.
const leastMeasured = 1 << 16

// measure works out the bytes going in and coming out.
func (o *operation) measure(c *capture.Comm, g capture.Group) {
	n := float64(g.Size)
	var share float64 // what HCCL counts: one member's part where the data is divided
	switch {
	case o.count > 0 && o.dataType.Size() > 0 && c.Collective != trace.AllToAll:
		share = float64(o.count) * o.dataType.Size()
	case o.moved < leastMeasured:
		return
	case c.Collective.PointToPoint():
		share = float64(o.moved)
	case n < 2:
		return
	// With no count, the links tell: every efficient algorithm moves the same bytes.
	case c.Collective == trace.AllReduce:
		share = float64(o.moved) * n / (2 * (n - 1))
	case c.Collective == trace.AllGather || c.Collective == trace.ReduceScatter:
		share = float64(o.moved) / (n - 1)
	case c.Collective == trace.AllToAll:
		share = float64(o.moved) * n / (n - 1)
	default:
		return
	}
	bytes := func(v float64) int64 {
		if v <= 0 || v > 1<<60 {
			return capture.None
		}
		return int64(math.Round(v))
	}
	c.In, c.Out = bytes(share), bytes(share)
	switch c.Collective {
	case trace.AllGather, trace.Gather:
		c.Out = bytes(share * n)
	case trace.ReduceScatter, trace.Scatter:
		c.In = bytes(share * n)
	default:
	}
}

func (o *operation) peer(kind trace.Collective, g capture.Group, self int) int32 {
	at := slices.Index(g.Members, self)
	switch {
	case !kind.PointToPoint() || at < 0 || g.Truncated:
	case len(g.Members) == 2:
		return int32(g.Members[1-at])
	case o.from == at && o.to >= 0 && o.to < len(g.Members):
		return int32(g.Members[o.to])
	case o.to == at && o.from >= 0 && o.from < len(g.Members):
		return int32(g.Members[o.from])
	}
	return capture.None
}
