package eventcsv

import "github.com/rankbook/rankbook/analysis/internal/capture"

// Format describes event tables.
var Format = capture.Format{
	Name: "table", Noun: "an event table",
	Features: capture.Stated | capture.MarkedCommunication,
	HowTo: capture.HowTo{
		Shapes: "fill in the table's flops and bytes columns",
		Groups: "fill in the table's group column",
		Steps:  "fill in the table's step column",
	},
}
