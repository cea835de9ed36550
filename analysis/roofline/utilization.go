package roofline

import (
	"time"

	"github.com/rankbook/rankbook/analysis/table"
)

// Utilization is how much of the devices' arithmetic a job uses, over its usual steps.
type Utilization struct {
	// FlopRate is the matrix flops that one device executes in a second of step time.
	FlopRate table.Maybe[float64] `json:"flops_per_s_per_device"`
	// HFU is FlopRate as a share of Peak. MFU leaves recomputation out, or
	// counts the model's flops where those were given.
	HFU table.Maybe[float64] `json:"hfu"`
	MFU table.Maybe[float64] `json:"mfu"`
	// MFUBasis says in a few words which flops MFU counts.
	MFUBasis string `json:"mfu_basis"`
	// TokensPerSecond is for one device.
	TokensPerSecond table.Maybe[float64] `json:"tokens_per_s_per_device"`
	// Peak is the dense matrix peak that the shares are of, and PeakName says
	// which, as in "H100 SXM dense bf16".
	Peak     table.Maybe[float64] `json:"peak_flops_per_s"`
	PeakName string               `json:"peak_name"`
	// KnownShare is the share of matrix time whose flops are known. Below 1,
	// the figures that count executed flops are lower bounds.
	KnownShare table.Maybe[float64] `json:"known_matrix_share"`
	// StepTime is the one that the rates are over.
	StepTime time.Duration `json:"step_ns"`
}

// Table returns the figures as one row.
func (u Utilization) Table() *table.Table {
	t := table.New("Utilization",
		table.Column{Name: "per_device", Unit: table.FlopRate, Help: "Matrix flops that one device executes in a second of step time."},
		table.Column{Name: "hfu", Title: "HFU", Unit: table.Share, Help: "Matrix flops executed in a step, over step time times the dense peak."},
		table.Column{Name: "mfu", Title: "MFU", Unit: table.Share, Help: "As HFU, without recomputation, or from the model's flops where given."},
		table.Column{Name: "tokens_per_s", Title: "Tokens/s per device", Unit: table.Number, Help: "Tokens in a step over step time and devices."},
		table.Column{Name: "peak", Unit: table.FlopRate, Help: "The dense matrix peak that HFU and MFU are shares of."},
		table.Column{Name: "peak_name", Title: "Peak of"},
		table.Column{Name: "known_share", Title: "Flops known", Unit: table.Share,
			Help: "The share of matrix time whose flops are known. Below 100%, executed flops are a lower bound."},
	)
	t.Add(u.FlopRate, u.HFU, u.MFU, u.TokensPerSecond, u.Peak, u.PeakName, u.KnownShare)
	if u.MFU.Known {
		t.Note = "MFU counts " + u.MFUBasis + "."
	} else if u.MFU.Reason != "" {
		t.Note = "MFU is unknown: " + u.MFU.Reason + "."
	}
	return t
}

func (u Utilization) String() string { return u.Table().String() }

// HTML returns the figures as a table, for a notebook.
func (u Utilization) HTML() string { return u.Table().HTML() }
