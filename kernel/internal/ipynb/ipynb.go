// Package ipynb reads and writes notebooks, in version 4 of Jupyter's format,
// and lays one out as a web page.
package ipynb

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// Object is JSON that is passed through, whatever it holds.
type Object = map[string]json.RawMessage

// Notebook is the contents of an .ipynb file.
type Notebook struct {
	Cells    []*Cell `json:"cells"`
	Metadata Object  `json:"metadata"`
	Major    int     `json:"nbformat"`
	Minor    int     `json:"nbformat_minor"`
}

// Cell is code, Markdown or raw text. Its fields are in the order that Jupyter writes them.
type Cell struct {
	Attachments map[string]Object `json:"attachments,omitempty"`
	Type        string            `json:"cell_type"`
	Count       json.RawMessage   `json:"execution_count,omitempty"` // null in code that has not run
	ID          string            `json:"id,omitempty"`
	Metadata    Object            `json:"metadata"`
	Outputs     []*Output         `json:"outputs,omitzero"`
	Source      Text              `json:"source"`
}

// Output is one thing that a cell showed.
type Output struct {
	Data      Object   `json:"data,omitzero"`
	ErrName   *string  `json:"ename,omitempty"`
	ErrValue  *string  `json:"evalue,omitempty"`
	Count     *int     `json:"execution_count,omitempty"`
	Metadata  Object   `json:"metadata,omitzero"`
	Name      string   `json:"name,omitempty"`
	Type      string   `json:"output_type"`
	Text      Text     `json:"text,omitempty"`
	Traceback []string `json:"traceback,omitempty"`
}

// Text is stored as a list of lines, or as one string.
type Text string

// UnmarshalJSON takes either form.
func (t *Text) UnmarshalJSON(data []byte) error {
	lines := make([]string, 1)
	if json.Unmarshal(data, &lines[0]) != nil {
		if err := json.Unmarshal(data, &lines); err != nil {
			return err
		}
	}
	*t = Text(strings.Join(lines, ""))
	return nil
}

// MarshalJSON writes lines, which compare well under version control.
func (t Text) MarshalJSON() ([]byte, error) {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(slices.AppendSeq([]string{}, strings.Lines(string(t))))
	return []byte(b.String()), err
}

// Read reads a notebook that is written in Go.
func Read(path string) (*Notebook, error) {
	data, err := os.ReadFile(path)
	if pathErr := (*fs.PathError)(nil); errors.As(err, &pathErr) {
		return nil, fmt.Errorf("cannot read %s: %w; give the path of an .ipynb file", path, pathErr.Err)
	}
	n, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return n, nil
}

// Parse is Read for a file's contents. Its errors follow the file's name in a sentence.
func Parse(data []byte) (*Notebook, error) {
	const remedy = "; give an .ipynb file as Jupyter saves it"
	var n Notebook
	var mismatch *json.UnmarshalTypeError
	switch err := json.Unmarshal(data, &n); {
	case errors.As(err, &mismatch):
		return nil, fmt.Errorf("is not a notebook: a JSON %s is out of place at byte %d%s", mismatch.Value, mismatch.Offset, remedy)
	case err != nil:
		return nil, fmt.Errorf("is not a notebook, as it is not JSON (%w)%s", err, remedy)
	case n.Major != 4 && n.Major != 0:
		return nil, fmt.Errorf("has notebook format %d, not 4; open it in Jupyter and save it again", n.Major)
	case n.Major == 0 || n.Cells == nil:
		return nil, errors.New("is JSON but not a notebook: it lacks nbformat or cells" + remedy)
	}
	var kernel struct{ Language string }
	_ = json.Unmarshal(n.Metadata["kernelspec"], &kernel) // it is optional
	if kernel.Language != "" && !strings.EqualFold(kernel.Language, "go") {
		return nil, fmt.Errorf("is written in %.40q, and rankbook runs only Go; use jupyter nbconvert --execute", kernel.Language)
	}
	if n.Metadata == nil {
		n.Metadata = Object{}
	}
	for i, c := range n.Cells {
		if c == nil || c.Type != "code" && c.Type != "markdown" && c.Type != "raw" {
			return nil, fmt.Errorf("is damaged: cell %d is not code, markdown or raw%s", i+1, remedy)
		}
		c.Clear()
	}
	return &n, nil
}

// Clear makes the cell one that has not run.
func (c *Cell) Clear() {
	c.Count, c.Outputs = nil, nil
	if c.Type == "code" {
		c.Count, c.Outputs = json.RawMessage("null"), []*Output{}
	}
	if c.Metadata == nil {
		c.Metadata = Object{}
	}
	delete(c.Metadata, "execution") // the times of an earlier run
}

// HasTag reports whether the cell has the tag.
func (c *Cell) HasTag(tag string) bool {
	var tags []string
	_ = json.Unmarshal(c.Metadata["tags"], &tags) // most cells have none
	return slices.Contains(tags, tag)
}

// Write writes the notebook as Jupyter would.
func (n *Notebook) Write(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	return encoder.Encode(n)
}
