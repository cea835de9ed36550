package html

import (
	"fmt"
	"strings"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/internal/text"
)

// finding is a diagnose.Finding as the template shows it.
type finding struct {
	diagnose.Finding
	Number      int
	Time, Part  string   // the saving, and its share of a step
	Meter       float64  // that share in percent
	Worth       []string // in device-hours and money
	Links       []link
	Whereabouts []string
}

// link goes to a section, and chooses a scope there.
type link struct{ Label, Section, Scope string }

func (e explorer) findings() []finding {
	var shown []finding
	for i, f := range e.job.Diagnosis() {
		shown = append(shown, finding{
			Finding: f, Number: i + 1, Time: text.Duration(f.Saving), Part: text.Percent(f.Share),
			Meter: float64(int(1000*max(0, min(1, f.Share)))) / 10, Links: e.evidence(f), Whereabouts: whereabouts(f),
		})
		if f.Saving == 0 {
			shown[i].Time, shown[i].Part = text.Unknown, text.Unknown
		}
	}
	return shown
}

// evidence returns links to the ranks that a finding is about, and to the charts that show its cause.
func (e explorer) evidence(f diagnose.Finding) []link {
	own := e.scopes.idOf(f.Ranks)
	if own == "" || !f.Straggler { // a loss that all share is best seen on all
		own = jobID
	}
	var (
		heat          = link{"Compare ranks", ranksID, own}
		communication = link{"Communication", communicationID, own}
		timeline      = link{"Timeline", timelineID, jobID}
		idle          = link{"Idle time", stepsID, own}
		operators     = link{"Operators", operatorsID, own}
	)
	var links []link
	if own != jobID {
		links = append(links, link{"Show " + text.Ranks(f.Ranks), boundsID, own})
	}
	switch f.Kind {
	case diagnose.SlowRank, diagnose.SlowStage:
		return append(links, heat, timeline, operators)
	case diagnose.UnevenWork:
		return append(links, timeline, communication)
	case diagnose.SlowLink, diagnose.ExposedCommunication, diagnose.PipelineBubble:
		return append(links, communication, timeline)
	case diagnose.SlowHost, diagnose.InputStall, diagnose.HostBound:
		return append(links, idle, timeline)
	case diagnose.Fusion, diagnose.SlowMatmul:
		return append(links, operators)
	case diagnose.UnusualStep:
		return append(links, link{"Step times", stepsID, own})
	}
	return append(links, link{"Bounds", boundsID, own})
}

// whereabouts says where the ranks at fault ran, and which steps the finding rests on.
func whereabouts(f diagnose.Finding) []string {
	var lines []string
	for _, p := range f.Places {
		parts := []string{fmt.Sprintf("Rank %d", p.Rank)}
		if p.Host != "" {
			parts = append(parts, "host "+p.Host)
		}
		if p.Device.Known {
			parts = append(parts, fmt.Sprintf("device %d", p.Device.Value))
		}
		if len(p.Files) > 0 {
			parts = append(parts, "read from "+p.Files[0])
		}
		if f.Straggler {
			lines = append(lines, strings.Join(parts, ", ")+".")
		}
	}
	if len(f.Steps) > 0 {
		lines = append(lines, "Seen in "+text.Numbered("step", f.Steps)+".")
	}
	return lines
}
