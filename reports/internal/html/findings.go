package html

import (
	"fmt"
	"html/template"
	"net/url"
	"strings"

	"github.com/rankbook/rankbook/analysis/diagnose"
	jobchart "github.com/rankbook/rankbook/internal/chart/job"
	"github.com/rankbook/rankbook/internal/text"
	"github.com/rankbook/rankbook/reports/internal/content"
)

// finding is a content.Finding as the template shows it.
type finding struct {
	content.Finding
	Number      int
	Time, Part  string  // the saving, and its share of a step
	Meter       float64 // that share in percent
	Links       []link
	Whereabouts []string
}

// link goes to a section, and chooses a scope there. It may also choose the heat map's metric, or open a line of the account.
type link struct {
	Label, Section, Scope string
	view                  url.Values
}

// Address returns the link as the page's address holds it.
func (l link) Address() template.URL {
	address := "#" + l.Section
	if l.Scope != jobID {
		address += "/" + l.Scope
	}
	if len(l.view) > 0 {
		address += "?" + l.view.Encode()
	}
	return template.URL(address) // all of it is ours
}

func (e explorer) findings() []finding {
	var shown []finding
	for i, f := range e.report.Findings {
		shown = append(shown, finding{
			Finding: f, Number: i + 1, Time: text.Duration(f.Saving), Part: text.Percent(f.Share),
			Meter: float64(int(1000*max(0, min(1, f.Share)))) / 10, Links: e.evidence(f.Finding), Whereabouts: whereabouts(f.Finding),
		})
	}
	return shown
}

// metricOf returns the key of the heat map on which a finding shows.
func metricOf(f diagnose.Finding) string {
	if f.Kind == diagnose.SlowStage || f.Kind == diagnose.UnevenWork || len(f.Lines) == 0 {
		return "computing"
	}
	// A straggler's waits are its peers': its own time is in another line, or else in its computing.
	for _, line := range f.Lines {
		switch use, _ := jobchart.UseOf(line); {
		case use == jobchart.Idling:
			return "free"
		case line == "exposed copies":
			return "copy"
		case use == jobchart.MovingData:
			return "communication"
		case use == jobchart.Waiting && !f.Straggler:
			return "wait"
		}
	}
	return "computing"
}

// evidence returns links to the ranks that a finding is about, and to the charts that show its cause.
func (e explorer) evidence(f diagnose.Finding) []link {
	own := e.scopes.idOf(f.Ranks)
	if own == "" || !f.Straggler { // a loss that all share is best seen on all
		own = jobID
	}
	var (
		communication = link{"Communication", communicationID, own, nil}
		timeline      = link{"Timeline", timelineID, jobID, nil}
		idle          = link{"Idle time", idleID, own, nil}
		operators     = link{"Operators", operatorsID, own, nil}
	)
	var links []link
	if own != jobID {
		links = append(links, link{"Show " + text.Ranks(f.Ranks), boundsID, own, nil})
	}
	if len(f.Lines) > 0 {
		links = append(links, link{"Account", accountID, jobID, url.Values{"open": f.Lines[:1]}})
	}
	if len(e.job.Ranks()) > 1 {
		links = append(links, link{"Compare ranks", ranksID, own, url.Values{"metric": {metricOf(f)}}})
	}
	switch metric := metricOf(f); {
	case f.Kind == diagnose.UnusualStep:
		return append(links, link{"Step times", stepsID, own, nil})
	case metric == "free":
		return append(links, idle, timeline)
	case metric == "copy":
		return append(links, timeline)
	case metric != "computing" || f.Kind == diagnose.UnevenWork:
		return append(links, communication, timeline)
	case f.Straggler:
		return append(links, timeline, operators)
	}
	return append(links, operators)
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
