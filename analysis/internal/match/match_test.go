package match_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/commgroup"
	"github.com/rankbook/rankbook/analysis/internal/commrules"
	"github.com/rankbook/rankbook/analysis/internal/match"
	"github.com/rankbook/rankbook/analysis/internal/sketch"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/trace"
)

func inputOf(t rapid.TB, ranks []*sketch.Rank, sizes ranktree.Sizes) match.Input {
	rules, _ := commrules.Load("")
	in := match.Input{WorldKnown: true}
	for _, r := range sketch.Set(ranks).Ranks {
		in.Ranks = append(in.Ranks, timeline.New(rules.Apply(r)))
	}
	mapping, err := ranktree.Megatron(sizes, "")
	if err != nil {
		t.Fatal(err)
	}
	in.Layout, _ = ranktree.NewLayout(mapping, ranktree.FromFlags)
	in.Groups = commgroup.Resolve(in.Ranks)
	return in
}

func matched(t rapid.TB, ranks []*sketch.Rank, sizes ranktree.Sizes) *match.Result {
	res, err := match.Match(context.Background(), inputOf(t, ranks, sizes))
	if err != nil {
		t.Fatal(err)
	}
	return res
}

// waits lists each rank's waits in microseconds: "?" is unknown, and "+" marks a lower bound.
func waits(res *match.Result) string {
	var ranks []string
	for n := range res.Ranks {
		var list []string
		for _, l := range res.Links(n) {
			op := &res.Ops[l.Op]
			wait := fmt.Sprint(res.Wait(op, match.Member{Rank: int32(n), Event: l.Event}).Microseconds())
			if !op.WaitKnown() {
				wait = "?"
			} else if !op.Is(match.Complete) {
				wait += "+"
			}
			list = append(list, wait)
		}
		ranks = append(ranks, strings.Join(list, " "))
	}
	return strings.Join(ranks, " | ")
}

// reduces adds all-reduces, given as starts and ends, in the group of the members if any are given.
func reduces(r *sketch.Rank, members []int, times ...int) {
	for i := 0; i < len(times); i += 2 {
		if e := r.Comm(trace.AllReduce, times[i], times[i+1]); members != nil {
			e.In("g", members...)
		}
	}
}

func TestWaits(t *testing.T) {
	pair := []int{0, 1}
	for _, c := range []struct {
		name    string
		sizes   ranktree.Sizes
		ids     []int // all by default
		write   func(r []*sketch.Rank)
		want    string
		warning string
	}{
		{name: "by position", sizes: ranktree.Sizes{DP: 2}, want: "150 0 | 0 20", write: func(r []*sketch.Rank) {
			reduces(r[0], pair, 0, 400, 1020, 1100)
			reduces(r[1], pair, 150, 400, 1000, 1100)
		}},
		{name: "a member missing", sizes: ranktree.Sizes{DP: 3}, ids: pair, want: "150+ | 0+", write: func(r []*sketch.Rank) {
			reduces(r[0], []int{0, 1, 2}, 0, 400)
			reduces(r[1], []int{0, 1, 2}, 150, 400)
		}},
		{name: "one member present", sizes: ranktree.Sizes{DP: 2}, ids: []int{1}, want: "?", write: func(r []*sketch.Rank) {
			reduces(r[0], pair, 0, 400)
		}},
		{name: "groups that share a name", sizes: ranktree.Sizes{TP: 2, DP: 2}, want: "10 | 0 | 0 | 70", write: func(r []*sketch.Rank) {
			for id, start := range []int{0, 10, 90, 20} {
				reduces(r[id], []int{id &^ 1, id | 1}, start, 100)
			}
		}},
		{
			name: "one rank has an operation more", sizes: ranktree.Sizes{DP: 2}, want: "50 ? | 0",
			warning: `in process group "g", step 1: 1 operation found on rank 0 but not on rank 1`,
			write: func(r []*sketch.Rank) {
				reduces(r[0], pair, 0, 300, 350, 400)
				reduces(r[1], pair, 50, 300)
			},
		},
		{
			name: "one is lost from the middle", sizes: ranktree.Sizes{DP: 3}, want: "10 20+ 30 40 | 0 0+ 0 0 | 5 5 5", warning: "on ranks 0, 1 but not on rank 2",
			write: func(r []*sketch.Rank) {
				all := []int{0, 1, 2}
				reduces(r[0], all, 0, 100, 1000, 1300, 2000, 2700, 4000, 4100)
				reduces(r[1], all, 10, 100, 1020, 1300, 2030, 2700, 4040, 4100)
				reduces(r[2], all, 5, 100, 2025, 2700, 4035, 4100)
			},
		},
		{name: "kinds disagree", sizes: ranktree.Sizes{DP: 2}, want: "10 ? | 0 ?", warning: "on only some of ranks 0, 1", write: func(r []*sketch.Rank) {
			reduces(r[0], pair, 0, 100, 200, 300)
			reduces(r[1], pair, 10, 100)
			r[1].Comm(trace.AllGather, 250, 300).In("g", pair...)
		}},
		{name: "leftover work and an early close", sizes: ranktree.Sizes{DP: 2}, want: "? 10 | 0 ?", write: func(r []*sketch.Rank) {
			reduces(r[0].Step(trace.LeadIn), pair, 0, 500)
			reduces(r[0].Step(1), pair, 1000, 1100)
			reduces(r[1], pair, 1010, 1100)
			reduces(r[1].Step(2), pair, 2000, 2100)
		}},
		{name: "no steps, and windows a step apart", sizes: ranktree.Sizes{DP: 2}, want: "? 10 20 30 | 0 0 0 ?", write: func(r []*sketch.Rank) {
			reduces(r[0].Step(trace.LeadIn), pair, 0, 100, 1000, 1300, 2500, 2700, 3100, 3400)
			reduces(r[1].Step(trace.LeadIn), pair, 1010, 1300, 2520, 2700, 3130, 3400, 5000, 5100)
		}},
		{name: "by sequence number", sizes: ranktree.Sizes{DP: 2}, want: "? 10 | 0", warning: "not on rank 1", write: func(r []*sketch.Rank) {
			numbered := func(r *sketch.Rank, seq int64, start, end int) {
				r.Comm(trace.AllReduce, start, end).In("g", pair...).With(func(c *capture.Comm) { c.Seq = seq })
			}
			numbered(r[0], 7, 0, 100)
			numbered(r[0], 8, 200, 300)
			numbered(r[1], 8, 210, 300)
		}},
		{name: "leftovers before numbered operations", sizes: ranktree.Sizes{DP: 2}, want: "? 30 10 | 0 0", write: func(r []*sketch.Rank) {
			reduces(r[0].Step(trace.LeadIn), pair, 0, 100, 200, 300)
			reduces(r[1].Step(trace.LeadIn), pair, 230, 300)
			for id, start := range []int{1000, 1010} {
				r[id].Step(1).Comm(trace.AllReduce, start, 1100).In("g", pair...).With(func(c *capture.Comm) { c.Seq = 8 })
			}
		}},
		{name: "a leftover that may be of any group", sizes: ranktree.Sizes{DP: 4}, want: "? 0 | ? 0 | ? 0 | ? 0", write: func(r []*sketch.Rank) {
			for id := range r {
				reduces(r[id].Step(trace.LeadIn), nil, 10*id, 100)
				reduces(r[id].Step(1), []int{id &^ 1, id | 1}, 1000, 1100)
			}
		}},
		{
			name: "one rank counts its steps from another", sizes: ranktree.Sizes{DP: 3}, warning: "the step numbers of rank 0 differ",
			want: "0 0 0 0 0 0 0 0 0 | 10 20 30 40 50 60 70 80 90 | 0 0 0 0 0 0 0 0 0",
			write: func(r []*sketch.Rank) {
				for k, end := range []int{1000, 2300, 3100, 10000, 10900, 12800, 21000, 22600, 23300} {
					reduces(r[0].Step(k/3), []int{0, 1, 2}, end-100-k, end)
					reduces(r[1].Step(k/3+1), []int{0, 1, 2}, end-110-11*k, end)
					reduces(r[2].Step(k/3+1), []int{0, 1, 2}, end-100-k, end)
				}
			},
		},
		{name: "sends by sender and receiver", sizes: ranktree.Sizes{PP: 3}, want: "0 400 | 90 0 0 0 | 190 30", write: func(r []*sketch.Rank) {
			hop := func(from, to, sent, asked, end int) {
				r[from].Comm(trace.Send, sent, end).In("pp", 0, 1, 2).Peer(to)
				r[to].Comm(trace.Recv, asked, end).In("pp", 0, 1, 2).Peer(from)
			}
			hop(0, 1, 90, 0, 100)
			hop(1, 2, 190, 0, 200)
			hop(2, 1, 360, 390, 400)
			hop(1, 0, 590, 190, 600)
		}},
		{name: "batches that name no peer", sizes: ranktree.Sizes{PP: 3}, want: "0 3800 | 900 0 1900 0 | 1900 0", write: func(r []*sketch.Rank) {
			hop := func(a, aStart, b, bStart, end int) {
				r[a].Comm(trace.SendRecv, aStart, end).In("pp", 0, 1, 2)
				r[b].Comm(trace.SendRecv, bStart, end).In("pp", 0, 1, 2)
			}
			hop(0, 900, 1, 0, 1000)
			hop(1, 1900, 2, 0, 2000)
			hop(1, 2000, 2, 3900, 4000)
			hop(0, 1100, 1, 4900, 5000)
		}},
		{name: "no groups", sizes: ranktree.Sizes{DP: 2}, want: "150 0 | 0 20", write: func(r []*sketch.Rank) {
			reduces(r[0], nil, 0, 400, 1020, 1100)
			reduces(r[1], nil, 150, 400, 1000, 1100)
		}},
		{name: "no groups in a layout of several dimensions", sizes: ranktree.Sizes{TP: 2, DP: 2}, want: "? 10 | ? 0 | ? 0 | ? 20", warning: "does not say who takes part", write: func(r []*sketch.Rank) {
			for id, start := range []int{0, 30, 10, 10} {
				reduces(r[id], nil, 0, 100)
				r[id].Comm(trace.ReduceScatter, 200+start, 300).Under("FSDP::post_backward_reduce (layers.0)")
			}
		}},
		{
			name: "no groups, and ranks that do not meet", sizes: ranktree.Sizes{DP: 2}, want: "? ? ? ? | ? ? ? ?", warning: "do not line up",
			write: func(r []*sketch.Rank) {
				reduces(r[0], nil, 0, 100, 1000, 1100, 2000, 2100, 3000, 3100)
				reduces(r[1], nil, 0, 100, 1700, 1800, 4300, 4400, 9900, 10000)
			},
		},
		{name: "a member list cut short", sizes: ranktree.Sizes{DP: 64}, ids: []int{0, 40}, want: "10+ | 0+", warning: "cut short", write: func(r []*sketch.Rank) {
			g := capture.Group{Name: "g", Size: 48, Members: []int{0, 1, 2, 47}, Truncated: true}
			r[0].Comm(trace.AllReduce, 0, 100).InGroup(g)
			r[1].Comm(trace.AllReduce, 10, 100).InGroup(g)
		}},
		{name: "two groups under three digits", sizes: ranktree.Sizes{TP: 2, DP: 3}, want: "10 | 0 | 0 | 70 |  | ", write: func(r []*sketch.Rank) {
			for id, start := range []int{0, 10, 90, 20} {
				r[id].Comm(trace.AllReduce, start, 100).InGroup(capture.Group{Name: "hccl_612"})
			}
		}},
	} {
		for _, shift := range []time.Duration{0, 37 * time.Second} {
			t.Run(fmt.Sprint(c.name, " ", shift), func(t *testing.T) {
				mapping, _ := ranktree.Megatron(c.sizes, "")
				ranks := sketch.All(mapping.Sizes().World())
				if c.ids != nil {
					ranks = sketch.Ranks(len(ranks), c.ids...)
				}
				c.write(ranks)
				ranks[0].Shift(shift)
				res := matched(t, ranks, c.sizes)
				if got := waits(res); got != c.want {
					t.Errorf("waits are %s, want %s", got, c.want)
				}
				if got := strings.Join(res.Warnings, "\n"); !strings.Contains(got, c.warning) || c.warning == "" && got != "" {
					t.Errorf("warnings are %q, want %q", got, c.warning)
				}
			})
		}
	}
}

func TestDimensions(t *testing.T) {
	grid := ranktree.Sizes{TP: 2, CP: 2, DP: 2, PP: 2}
	experts := ranktree.Sizes{DP: 8, EP: 4}
	in := func(description string, members ...int) func(sketch.Event) {
		return func(e sketch.Event) { e.In(description, members...) }
	}
	under := func(name string) func(sketch.Event) { return func(e sketch.Event) { e.Under(name) } }
	for _, c := range []struct {
		name   string
		sizes  ranktree.Sizes
		kind   trace.Collective
		record func(sketch.Event)
		want   trace.Dimension
	}{
		{"a description outranks the members", grid, trace.AllReduce, in("DATA_PARALLEL_GROUP", 0, 1), trace.DP},
		{"members along tp", grid, trace.AllReduce, in("", 0, 1), trace.TP},
		{"members along cp", grid, trace.AllReduce, in("", 0, 2), trace.CP},
		{"members along dp and cp", grid, trace.AllReduce, in("", 0, 2, 4, 6), trace.DP},
		{"members along pp", grid, trace.AllReduce, in("", 0, 8), trace.PP},
		{"members along two axes", grid, trace.AllReduce, in("", 0, 1, 8, 9), trace.Other},
		{"a peer along pp", grid, trace.Send, func(e sketch.Event) { e.Peer(8) }, trace.PP},
		{"the model group", ranktree.Sizes{DP: 2, PP: 2}, trace.AllReduce, in("mp", 0, 2), trace.Other},
		{"the default group of one dimension", ranktree.Sizes{TP: 2}, trace.AllReduce, in("default_pg", 0, 1), trace.TP},
		{"FSDP on the default group", ranktree.Sizes{CP: 2, DP: 2}, trace.AllGather, func(e sketch.Event) { e.In("default_pg", 0, 1, 2, 3).Under("FSDP::all_gather") }, trace.DP},
		{"anything else on it", ranktree.Sizes{CP: 2, DP: 2}, trace.AllReduce, in("default_pg", 0, 1, 2, 3), trace.Other},
		{"a send on it", ranktree.Sizes{DP: 2, PP: 2}, trace.Send, func(e sketch.Event) { e.In("default_pg", 0, 1, 2, 3).Peer(2) }, trace.PP},
		{"an expert group", experts, trace.AllToAll, in("", 0, 1, 2, 3), trace.EP},
		{"the experts' replicas", experts, trace.AllReduce, in("", 0, 4), trace.DP},
		{"FSDP's hook", grid, trace.AllGather, under("FSDP::all_gather (layers.0)"), trace.DP},
		{"DDP's buffers", grid, trace.Broadcast, under("DistributedDataParallel.forward"), trace.DP},
		{"the model inside DDP", grid, trace.AllReduce, under("DistributedDataParallel.forward"), trace.Other},
		{"a SendRecv kernel is no pipeline", grid, trace.SendRecv, under(""), trace.Other},
		{"the only dimension", ranktree.Sizes{CP: 2}, trace.SendRecv, under(""), trace.CP},
	} {
		ranks := sketch.Ranks(0, 0)
		c.record(ranks[0].Comm(c.kind, 0, 10))
		if got := matched(t, ranks, c.sizes).Ops[0].Dimension; got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestOnlyTheFirstOperationHoldsStartSkew(t *testing.T) {
	ranks := sketch.All(2)
	for _, r := range ranks {
		reduces(r, []int{0, 1}, 0, 100, 200, 300)
	}
	res := matched(t, ranks, ranktree.Sizes{DP: 2})
	first, _ := res.OpAt(1, 0)
	second, _ := res.OpAt(1, 1)
	if !res.Ops[first].Is(match.First) || res.Ops[second].Is(match.First) {
		t.Errorf("operations are %+v", res.Ops)
	}
}

// However garbled the capture, each event is in one operation, with at most one member from each rank.
func TestEveryEventIsInOneOperation(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ranks, events := sketch.All(4), 0
		for _, r := range ranks {
			for range rapid.IntRange(0, 12).Draw(t, "events") {
				start := rapid.IntRange(0, 2000).Draw(t, "start")
				kind := rapid.SampledFrom([]trace.Collective{trace.UnknownCollective, trace.AllReduce, trace.Send, trace.Recv, trace.SendRecv}).Draw(t, "kind")
				e := r.Step(rapid.IntRange(-1, 1).Draw(t, "step")).Comm(kind, start, start+rapid.IntRange(0, 300).Draw(t, "duration"))
				e.Peer(rapid.IntRange(-1, 5).Draw(t, "peer"))
				if members := rapid.SampledFrom([][]int{nil, {0, 1}, {0, 1, 2, 3}, {3, 9}, {}}).Draw(t, "members"); members != nil {
					e.In(rapid.SampledFrom([]string{"pp", "cp", "g"}).Draw(t, "group"), members...)
				}
				events++
			}
		}
		res := matched(t, ranks, rapid.SampledFrom([]ranktree.Sizes{{PP: 4}, {DP: 4}, {TP: 2, PP: 2}}).Draw(t, "sizes"))
		for i := range res.Ops {
			members := res.Members(&res.Ops[i])
			events -= len(members)
			for k, m := range members {
				if op, _ := res.OpAt(int(m.Rank), int(m.Event)); op != i || res.Wait(&res.Ops[i], m) < 0 || k > 0 && members[k-1].Rank >= m.Rank {
					t.Fatalf("operation %d has the members %v", i, members)
				}
			}
		}
		if events != 0 {
			t.Fatalf("%d events are in no operation", events)
		}
	})
}

// The time for each event should not grow with the number of ranks.
func BenchmarkMatch(b *testing.B) {
	const each = 1000
	for _, world := range []int{64, 1024} {
		for _, lost := range []bool{false, true} {
			ranks, all := sketch.All(world), make([]int, world)
			for id := range all {
				all[id] = id
			}
			for _, r := range ranks {
				g := capture.Group{Name: "tp", Size: 8, Members: all[r.ID&^7:][:8]}
				for i := range each {
					if !lost || (i+r.ID)%97 != 0 {
						r.Step(i/250).Comm(trace.AllReduce, 1000*i+r.ID%50, 1000*i+100+i*i%700).InGroup(g)
					}
				}
			}
			in := inputOf(b, slices.Clip(ranks), ranktree.Sizes{TP: 8, DP: world / 8})
			b.Run(fmt.Sprintf("ranks=%d/lost=%t", world, lost), func(b *testing.B) {
				for b.Loop() {
					if _, err := match.Match(b.Context(), in); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*world*each), "ns/event")
			})
		}
	}
}
