package match

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// dispute gathers the operations of one group that some of its ranks have and others lack.
type dispute struct {
	group      int32
	ops        int
	kind       trace.Collective // of the first
	have, lack map[int]bool     // global ranks
	steps      map[int]bool
}

// noteAbsent records the expected ranks that are not among the parts, and
// reports whether any of them was recording at the time.
func (m *matcher) noteAbsent(group int32, parts []part, expected []int32) bool {
	var lacking []int
	rest := parts
	for _, n := range expected {
		for len(rest) > 0 && rest[0].lane.index < n {
			rest = rest[1:]
		}
		if (len(rest) == 0 || rest[0].lane.index != n) && m.wasRecording(n, parts[0]) {
			// A few names are enough, and all would make a broken capture take quadratic time.
			if lacking = append(lacking, m.Ranks[n].ID); len(lacking) > 8*len(parts) {
				break
			}
		}
	}
	if len(lacking) == 0 {
		return false
	}
	if len(m.disputes) == 0 || m.disputes[len(m.disputes)-1].group != group {
		m.disputes = append(m.disputes, dispute{
			group: group, kind: parts[0].item.collective, have: map[int]bool{}, lack: map[int]bool{}, steps: map[int]bool{},
		})
	}
	d := &m.disputes[len(m.disputes)-1]
	d.ops++
	for _, p := range parts {
		d.have[p.lane.ID] = true
	}
	for _, id := range lacking {
		d.lack[id] = true
	}
	if step := parts[0].item.step; step != noStep {
		d.steps[step] = true
	}
	return true
}

// wasRecording reports whether rank n should have recorded the operation that p is part of.
func (m *matcher) wasRecording(n int32, p part) bool {
	other := m.Ranks[n]
	switch {
	case other.SummaryOnly() && other.Events.Len() == 0:
		return false
	case p.lane.Marked && other.Marked:
		return p.item.step != noStep && m.completeSteps[n][p.item.step] && m.completeSteps[p.lane.index][p.item.step]
	case p.lane.Format.Has(capture.Launches) && p.lane.Events.Flags[p.item.event]&capture.Launched == 0:
		return false // launched before the recording began
	}
	offset, known := m.clocks.between(p.lane.index, n)
	return !known || other.Events.Len() == 0 || p.item.end+offset > other.Events.Start[0]
}

// groupsRemedy says how to get a capture that names each operation's members.
func (m *matcher) groupsRemedy() string {
	return cmp.Or(m.Ranks[0].Format.HowTo.Groups, "record with a profiler that names the groups")
}

// report words what was assumed and what did not match.
func (m *matcher) report() {
	const mostWarnings = 3
	res := m.res
	warnf := func(format string, args ...any) { res.Warnings = append(res.Warnings, fmt.Sprintf(format, args...)) }
	ids := func(set map[int]bool) []int { return slices.Sorted(maps.Keys(set)) }
	others := map[int]bool{}
	for i, d := range m.disputes {
		if i >= mostWarnings {
			maps.Copy(others, d.lack)
			continue
		}
		where := fmt.Sprintf("in process group %q", text.Truncate(m.groups[d.group].Label, 60))
		remedy := "check that the files are whole and of one run"
		if m.groups[d.group].Assumed {
			where, remedy = "outside any recorded group", "they may run in groups that the trace does not name, so "+m.groupsRemedy()
		}
		if len(d.steps) > 0 {
			where += ", " + text.Numbered("step", ids(d.steps))
		}
		who := fmt.Sprintf("on %s but not on %s", text.Ranks(ids(d.have)), text.Ranks(ids(d.lack)))
		if slices.ContainsFunc(ids(d.lack), func(id int) bool { return d.have[id] }) {
			maps.Copy(d.have, d.lack)
			who = fmt.Sprintf("on only some of %s", text.Ranks(ids(d.have)))
		}
		warnf("collectives or transfers do not match %s: %s found %s, starting with one %s; the rest are matched, and the wait in these is unknown or a lower bound; %s",
			where, text.Plural(d.ops, "operation"), who, d.kind, remedy)
	}
	if len(others) > 0 {
		warnf("operations do not match in %s either, and are not found on %s", text.Plural(len(m.disputes)-mostWarnings, "more group"), text.Ranks(ids(others)))
	}
	if len(m.strangers) > 0 {
		rank := slices.Min(slices.Collect(maps.Keys(m.strangers)))
		warnf("the collectives of %s do not keep pace with the same ones of rank %d, whatever the clocks' offset; if the traces are of different runs, every wait and finding across ranks is wrong: keep each run in a folder of its own",
			text.Ranks(m.strangers[rank]), rank)
	}
	var offBeat []int
	for n, lead := range m.ahead {
		if lead != 0 {
			offBeat = append(offBeat, m.Ranks[n].ID)
		}
	}
	if len(offBeat) > 0 {
		warnf("the step numbers of %s differ from those that the other ranks give the same steps; operations are matched between the steps that ran together, but tables by step and --steps go by each rank's own numbers; start the profiler at the same iteration on every rank",
			text.Ranks(offBeat))
	}
	if len(m.abandoned) > 0 {
		var ranks []int
		for _, g := range m.abandoned {
			for _, n := range m.presentMembers(g) {
				ranks = append(ranks, m.Ranks[n].ID)
			}
		}
		warnf("the trace names no process groups, and the operations of %s do not line up as those of one group would, so their wait is unknown; %s", text.Ranks(ranks), m.groupsRemedy())
	}
	if len(m.adrift) > 0 {
		remedy := m.groupsRemedy()
		if !m.Ranks[0].Format.Has(capture.MarkedCommunication) {
			remedy += ", or give the kernels a dimension with --comm-rules"
		}
		warnf("the trace does not say who takes part in some operations of %s, and in a layout of several dimensions they cannot be matched, so their wait is unknown; %s", text.Ranks(m.adrift), remedy)
	}

	var truncated []string
	var holders []int
	for _, g := range m.Groups.Groups {
		if g.Truncated {
			truncated, holders = append(truncated, text.Clean(g.Label())), append(holders, g.Members...)
		}
	}
	if len(truncated) > 0 {
		warnf("the list of members is cut short for %s (%s is one), of which only %s are known; waits there are lower bounds; add the other ranks' files to complete it",
			text.Plural(len(truncated), "process group"), truncated[0], text.Ranks(holders))
	}
	m.noteUnrecognised()
	if m.sameReplicas {
		res.Assumptions = append(res.Assumptions, "The experts' replicas are the same ranks as the other layers', and no description tells their groups apart, so all dp traffic counts as the ordinary group's.")
	}
	if slices.ContainsFunc(res.Ops, func(op Op) bool { return op.count > 1 && m.groups[op.Group].Assumed }) {
		res.Assumptions = append(res.Assumptions, "Operations with no recorded process group are taken to involve all ranks along their dimension, and are matched by their order and their times.")
	}
}

// noteUnrecognised names the groups in use whose descriptions say nothing known.
func (m *matcher) noteUnrecognised() {
	var names []string
	for key := range m.groupIndex {
		if key.recorded != capture.None && m.Groups.Groups[key.recorded].Unrecognised() {
			names = append(names, text.Truncate(text.Clean(m.Groups.Groups[key.recorded].Description), 60))
		}
	}
	slices.Sort(names)
	if names = slices.Compact(names); len(names) > 0 {
		m.res.Assumptions = append(m.res.Assumptions, fmt.Sprintf("Some process groups have a description that rankbook does not know (%s), so their dimension is taken from their members and operators, or is other.",
			strings.Join(names[:min(3, len(names))], ", ")))
	}
}
