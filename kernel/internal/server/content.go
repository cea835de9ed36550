package server

import (
	"runtime"
	"strings"

	"github.com/rankbook/rankbook/kernel/internal/link"
	"github.com/rankbook/rankbook/kernel/internal/session"
	"github.com/rankbook/rankbook/kernel/internal/wire"
)

// The contents of messages, named as in the protocol.
type (
	status struct {
		State string `json:"execution_state"`
	}
	statusReply struct {
		Status string `json:"status"`
	}
	errorReply struct {
		Status string `json:"status"`
		*session.Failure
	}
	shutdown struct {
		Status  string `json:"status"`
		Restart bool   `json:"restart"`
	}
	commInfoReply struct {
		Status string   `json:"status"`
		Comms  struct{} `json:"comms"`
	}
	commMessage struct {
		ID   string   `json:"comm_id"`
		Data struct{} `json:"data"`
	}

	executeRequest struct {
		Code         string            `json:"code"`
		Silent       bool              `json:"silent"`
		StoreHistory bool              `json:"store_history"`
		Expressions  map[string]string `json:"user_expressions"`
		StopOnError  bool              `json:"stop_on_error"`
	}
	executeReply struct {
		Status      string         `json:"status"`
		Count       int            `json:"execution_count"`
		Payload     []page         `json:"payload,omitzero"`
		Expressions map[string]any `json:"user_expressions,omitzero"` // dataReply or errorReply
		*session.Failure
	}
	page struct {
		Source string      `json:"source"`
		Data   link.Bundle `json:"data"`
		Start  int         `json:"start"`
	}
	executeInput struct {
		Code  string `json:"code"`
		Count int    `json:"execution_count"`
	}
	stream struct {
		Name string `json:"name"`
		Text string `json:"text"`
	}
	displayData struct {
		Data      link.Bundle `json:"data"`
		Metadata  link.Bundle `json:"metadata"`
		Transient link.Bundle `json:"transient,omitempty"`
		Count     *int        `json:"execution_count,omitempty"`
	}
	dataReply struct {
		Status string `json:"status"`
		displayData
	}
	clearOutput struct {
		Wait bool `json:"wait"`
	}

	// cursorRequest asks for completion, inspection or completeness.
	cursorRequest struct {
		Code   string `json:"code"`
		Cursor *int   `json:"cursor_pos"` // in code points
		Detail int    `json:"detail_level"`
	}
	completeReply struct {
		Status   string   `json:"status"`
		Matches  []string `json:"matches"`
		Start    int      `json:"cursor_start"`
		End      int      `json:"cursor_end"`
		Metadata struct {
			Types []matchType `json:"_jupyter_types_experimental"`
		} `json:"metadata"`
	}
	matchType struct {
		Start     int    `json:"start"`
		End       int    `json:"end"`
		Text      string `json:"text"`
		Type      string `json:"type"`
		Signature string `json:"signature"`
	}
	inspectReply struct {
		dataReply
		Found bool `json:"found"`
	}
	isCompleteReply struct {
		Status string  `json:"status"`
		Indent *string `json:"indent,omitempty"`
	}

	historyRequest struct {
		Access  string `json:"hist_access_type"`
		Output  bool   `json:"output"`
		Session int    `json:"session"`
		Start   int    `json:"start"`
		Stop    *int   `json:"stop"`
		N       *int   `json:"n"`
		Pattern string `json:"pattern"`
		Unique  bool   `json:"unique"`
	}
	historyReply struct {
		Status  string   `json:"status"`
		History [][3]any `json:"history"` // session, line, and input or [input, output]
	}

	kernelInfoReply struct {
		Status         string     `json:"status"`
		Protocol       string     `json:"protocol_version"`
		Implementation string     `json:"implementation"`
		Version        string     `json:"implementation_version"`
		Language       Language   `json:"language_info"`
		Banner         string     `json:"banner"`
		HelpLinks      []helpLink `json:"help_links"`
	}
	helpLink struct {
		Text string `json:"text"`
		URL  string `json:"url"`
	}
)

// Language is a notebook's language_info.
type Language struct {
	Name       string `json:"name"`
	Version    string `json:"version"`
	MIMEType   string `json:"mimetype"`
	Extension  string `json:"file_extension"`
	Pygments   string `json:"pygments_lexer"`
	CodeMirror string `json:"codemirror_mode"`
}

// Go describes the language of cells.
func Go() Language {
	return Language{"go", strings.TrimPrefix(runtime.Version(), "go"), "text/x-go", ".go", "go", "go"}
}

func kernelInfo(version string) kernelInfoReply {
	return kernelInfoReply{
		Status: "ok", Protocol: wire.Version, Implementation: "rankbook", Version: version, Language: Go(),
		Banner:    "rankbook " + version + ": Go, with a training job's traces in memory. Type %help to begin.",
		HelpLinks: []helpLink{{"Go's standard library", "https://pkg.go.dev/std"}},
	}
}

// shown returns an output's data. Clients insist on objects, never null.
func shown(out session.Output) displayData {
	data := displayData{Data: out.Data, Metadata: out.Metadata, Transient: out.Transient}
	if data.Data == nil {
		data.Data = link.Bundle{}
	}
	if data.Metadata == nil {
		data.Metadata = link.Bundle{}
	}
	return data
}
