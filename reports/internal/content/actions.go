package content

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/diagnose"
	jobchart "github.com/rankbook/rankbook/internal/chart/job"
	"github.com/rankbook/rankbook/internal/ranking"
	"github.com/rankbook/rankbook/internal/text"
)

// Finding is a finding as something that can be given to someone to do. Its Title names the ranks at fault.
type Finding struct {
	diagnose.Finding
	// What is the change in plain words, and How the start of the engineer's remedy.
	What, Where, Who, How string
	Worth                 string   // as in "up to 13.0%", of the step
	WorthADay             []string // in device-hours and money, where it may be given so
	Doubt                 string   // why to check it first, if there is a reason
}

func (r *Report) addFindings() {
	const mostActions = 3
	all := r.Job.Diagnosis()
	for _, i := range ranking.ByImportance(all) {
		r.Findings = append(r.Findings, r.finding(all[i]))
	}
	r.order()
	r.tellApart()
	r.Actions = r.Findings[:min(mostActions, len(r.Findings))]
	switch {
	case len(all) == 0:
		r.ActionsNote = "Nothing in this recording costs enough to be worth acting on."
	case len(all) > 1 && all[1].Saving > 0:
		r.ActionsNote = "Each saving is for that change alone. They overlap, so do not add them up."
	}
}

// order puts the headline's cause first, behind only a one-off that saves more. The other estimated savings follow by size.
func (r *Report) order() {
	rest := r.Findings
	if loss, ok := r.largestLoss(); ok {
		cause := slices.IndexFunc(rest, func(f Finding) bool { return explains(f.Finding, loss) && f.Straggler })
		if cause < 0 {
			cause = slices.IndexFunc(rest, func(f Finding) bool { return explains(f.Finding, loss) })
		}
		if cause >= 0 {
			toFront(rest, cause)
			rest = rest[1:]
		}
	}
	// A loss without an estimate keeps the place that its size gave it.
	priced := slices.DeleteFunc(slices.Clone(rest), func(f Finding) bool { return f.Unpriced })
	slices.SortStableFunc(priced, func(a, b Finding) int { return cmp.Compare(b.Saving, a.Saving) })
	for i := range rest {
		if !rest[i].Unpriced {
			rest[i], priced = priced[0], priced[1:]
		}
	}
	if i := slices.IndexFunc(r.Findings, func(f Finding) bool { return besideTheStep(f.Finding) }); i > 0 && r.Findings[i].Saving > r.Findings[0].Saving {
		toFront(r.Findings, i)
	}
}

func toFront(all []Finding, i int) {
	f := all[i]
	copy(all[1:], all[:i])
	all[0] = f
}

// tellApart adds to a title that an earlier finding has too.
func (r *Report) tellApart() {
	seen := map[string]bool{}
	for i := range r.Findings {
		f := &r.Findings[i]
		switch {
		case !seen[f.Title]:
		case besideTheStep(f.Finding) && len(f.Steps) > 0:
			f.Title += fmt.Sprintf(", such as step %d", f.Steps[0])
		case len(f.Causes) > 0 && programPart(f.Causes[0]) != "":
			f.Title += ", also in " + programPart(f.Causes[0])
		case exchanges[f.Dimension] != "":
			f.Title += ", also in " + exchanges[f.Dimension]
		default:
			f.Title += ", for another reason"
		}
		seen[f.Title] = true
	}
}

func (r *Report) finding(from diagnose.Finding) Finding {
	f := Finding{Finding: from, What: what(from), Where: r.where(from), Who: who(from), How: how(from.Remedy), Worth: upTo(from) + text.Percent(from.Share)}
	if f.Title = title(from); guessed(from) {
		_, record, _ := strings.Cut(from.Remedy, "Record ")
		f.How = how("Record " + cmp.Or(record, "again with the host's launches."))
	}
	switch {
	case f.Saving == 0:
		f.Worth = text.Unknown
	case f.Unpriced:
		f.Doubt = "The recording itself may be the cause"
	case f.Tentative:
		f.Doubt = "Uncertain: confirm it first"
	}
	if !f.Unpriced {
		hours := r.hoursPerDay(r.step.saves(from))
		f.WorthADay = []string{rounded(hours) + " device-hours a day"}
		if r.Price > 0 {
			f.WorthADay = append(f.WorthADay, "worth "+r.money(amount(hours*r.Price))+" a day")
		}
	}
	return f
}

var someAccelerators = regexp.MustCompile(`^\S+ accelerators?\b`)

// title names the ranks or the stage at fault.
func title(f diagnose.Finding) string {
	switch {
	case f.Kind == diagnose.SlowStage && f.Stage.Known:
		return fmt.Sprintf("Stage %d of the pipeline has too much work", f.Stage.Value)
	case guessed(f):
		return "Accelerators stand idle, perhaps waiting for the program"
	case f.Straggler:
		return someAccelerators.ReplaceAllLiteralString(f.Title, upperFirst(text.Ranks(f.Ranks)))
	}
	return f.Title
}

func upperFirst(s string) string { return strings.ToUpper(s[:1]) + s[1:] }

// guessed reports a finding that blames the host in a capture which does not show the host.
func guessed(f diagnose.Finding) bool {
	return f.Kind == diagnose.HostBound && slices.Contains(f.Lines, "unexplained")
}

// what says what to change, and points to the part of the program where the finding has one.
func what(f diagnose.Finding) string {
	var part string
	if len(f.Causes) > 0 {
		part = programPart(f.Causes[0])
	}
	switch {
	case guessed(f):
		return "Record the job again with the program's own activity, to confirm that the program is what they wait for."
	case part == "":
	case f.Kind == diagnose.SlowHost:
		return fmt.Sprintf("Find out why %s is slower on %s than elsewhere, and shorten it or move it out of the step.", part, text.Ranks(f.Ranks))
	case strings.Contains(f.Action, "that part of the program"):
		return strings.Replace(f.Action, "that part of the program", part, 1)
	case f.Kind == diagnose.HostBound && strings.Contains(f.Action, "larger pieces"):
		return "Cut the number of separate operations that the program starts, beginning with " + part + "."
	}
	return f.Action
}

func (r *Report) where(f diagnose.Finding) string {
	var where string
	switch present := len(r.Job.Ranks()); {
	case present == 1:
	case len(f.Ranks) == present:
		if where = "On every recorded rank"; len(f.Causes) > 0 && 4*f.Causes[0].Least < f.Causes[0].Most {
			where = "On some ranks far more than on others"
		}
	default:
		where = "On " + text.Ranks(f.Ranks) + machines(f)
	}
	var parts []string
	for _, c := range f.Causes[:min(2, len(f.Causes))] {
		if part := programPart(c); part != "" && 4*c.Time >= f.Causes[0].Time {
			parts = append(parts, part+" ("+timeOf(c)+" a step)")
		}
	}
	in := strings.Join(parts, " and ")
	if kind := exchanges[f.Dimension]; in == "" && kind != "" {
		in = kind
	} else if in == "" && f.Operator != "" {
		in = quote(f.Operator)
	}
	switch {
	case in == "":
		return where
	case where == "":
		return "In " + in
	}
	return where + ", in " + in
}

// timeOf gives a cause's time so that it holds for each of its ranks.
func timeOf(c diagnose.Cause) string {
	if 10*c.Least >= 9*c.Most {
		return text.Duration(c.Time)
	}
	return text.Duration(c.Least) + " to " + text.Duration(c.Most)
}

var exchanges = map[string]string{
	"dp": "the data-parallel exchanges", "tp": "the exchanges within a layer", "mc2": "the exchanges within a layer",
	"cp": "the exchanges along a sequence", "ep": "the exchanges between experts", "pp": "the exchanges between stages",
}

// machines says where a finding's ranks ran, as far as that was recorded.
func machines(f diagnose.Finding) string {
	var hosts []string
	for _, p := range f.Places {
		if host := text.Truncate(text.Clean(p.Host), 32); host != "" && !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	const mostHosts = 3
	machine := strings.Join(hosts[:min(mostHosts, len(hosts))], ", ")
	switch {
	case len(f.Ranks) == 1 && len(f.Places) == 1 && f.Places[0].Device.Known && machine == "":
		return fmt.Sprintf(" (accelerator %d of its machine)", f.Places[0].Device.Value)
	case len(f.Ranks) == 1 && len(f.Places) == 1 && f.Places[0].Device.Known:
		return fmt.Sprintf(" (accelerator %d of machine %s)", f.Places[0].Device.Value, machine)
	case machine == "":
		return ""
	case len(hosts) > mostHosts || len(f.Places) < len(f.Ranks):
		return " (machines include " + machine + ")"
	case len(hosts) == 1:
		return " (machine " + machine + ")"
	}
	return " (machines " + machine + ")"
}

// programPart names a cause by the nearest span that the program's authors would know: their label, module or line of Python.
func programPart(c diagnose.Cause) string {
	if c.Kind == "span" { // time in no span
		return ""
	}
	name := c.Name
	if c.Kind == "operator" || c.Kind == "runtime call" {
		for _, outer := range slices.Backward(c.Within) {
			if !strings.Contains(outer, "::") {
				return quote(name) + " under " + quote(outer)
			}
		}
	}
	if c.Kind == "kernel" {
		name = text.Short(name, nameWidth)
	}
	return quote(name)
}

const nameWidth = 44

func quote(name string) string {
	if strings.HasPrefix(name, "the ") { // words of ours, such as "the backward pass"
		return text.Truncate(text.Clean(name), nameWidth)
	}
	return "“" + text.Span(strings.TrimPrefix(name, "aten::"), nameWidth) + "”"
}

func who(f diagnose.Finding) string {
	const (
		code     = "The engineers who own the job's code"
		settings = "Whoever sets the job's batch size and how it is split over accelerators"
		cluster  = "The team that runs the machines"
	)
	if guessed(f) || strings.HasPrefix(f.Action, "Record ") || strings.HasPrefix(f.Action, "Measure ") {
		return "Whoever recorded the job"
	}
	switch f.Kind {
	case diagnose.SlowRank:
		if strings.Contains(f.Title, "more work") {
			return code
		}
		return cluster
	case diagnose.SlowLink:
		return "The team that runs the network"
	case diagnose.SlowHost:
		return code + ", with the team that runs the machines"
	case diagnose.InputStall, diagnose.UnevenWork:
		return "The engineers who own the job's data loading"
	case diagnose.SlowStage, diagnose.PipelineBubble, diagnose.ExposedCommunication, diagnose.Recomputation, diagnose.SmallBatch:
		return settings
	case diagnose.Fusion, diagnose.SlowMatmul, diagnose.LargeLine:
		if slices.Contains(f.Lines, jobchart.ProfilerLine) {
			return "Nobody"
		}
		return "The engineers who own the model's code"
	default:
		return code
	}
}

var (
	backquoted = regexp.MustCompile("`([^`]*)`")
	plainer    = strings.NewReplacer("kernel", "operation", "aten::", "", "lower tp", "split each layer less", "Lower tp", "Split each layer less",
		"lower cp", "split each sequence less", "lower ep", "spread the experts less", "the nccl backend", "a device backend")
)

// Quoted sets the names in a finding's sentence in quotation marks, for print.
func Quoted(sentence string) string { return backquoted.ReplaceAllString(sentence, "“$1”") }

// how returns the first sentences of a remedy, without the terms that only a glossary would explain.
func how(remedy string) string {
	const longest = 300
	var kept string
	for sentence := range strings.SplitAfterSeq(remedy, ". ") {
		if kept != "" && len(kept)+len(sentence) > longest {
			break
		}
		kept += sentence
	}
	return plainly(strings.TrimSpace(kept))
}

// plainly rewords a sentence for the first page. Names stay as the program has them.
func plainly(sentence string) string {
	pieces := strings.Split(sentence, "`")
	for i := 0; i < len(pieces); i += 2 {
		pieces[i] = plainer.Replace(pieces[i])
	}
	return Quoted(strings.Join(pieces, "`"))
}
