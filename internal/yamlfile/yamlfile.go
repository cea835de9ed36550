// Package yamlfile loads the YAML files that people write by hand: devices,
// plans and communication rules. It takes them as editors save them, and names
// the causes of errors that an editor hides. What the keys mean is for each caller.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rankbook/rankbook/internal/text"
)

// MaxBytes is far more than anyone writes by hand, so a larger file was named by mistake.
const MaxBytes = 1 << 20

// ErrTooLarge is Read's error for a file over MaxBytes.
var ErrTooLarge = errors.New("it is over 1 MiB")

// Read returns a file's bytes. Its errors do not name the file.
func Read(path string) ([]byte, error) {
	var data []byte
	f, err := os.Open(path)
	if err == nil {
		defer f.Close()
		data, err = io.ReadAll(io.LimitReader(f, MaxBytes+1))
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathErr.Err
	}
	if len(data) > MaxBytes {
		return nil, ErrTooLarge
	}
	return data, err
}

// A SyntaxError says why a text is not YAML.
type SyntaxError struct {
	Line  int // 0 if unknown
	Cause string
}

func (e *SyntaxError) Error() string {
	if e.Line == 0 {
		return "not valid YAML: " + e.Cause
	}
	return fmt.Sprintf("line %d: not valid YAML: %s", e.Line, e.Cause)
}

// Documents returns the root of each document that is not empty. Its error is a *SyntaxError.
func Documents(data []byte) ([]*yaml.Node, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	data = bytes.ReplaceAll(data, []byte("\u00a0"), []byte(" ")) // text copied from a web page has these for spaces
	var roots []*yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); err == nil; {
		var document yaml.Node
		if err = decoder.Decode(&document); err == nil && document.Content[0].ShortTag() != "!!null" {
			roots = append(roots, document.Content[0])
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, explain(data, err)
	}
	return roots, nil
}

func explain(data []byte, err error) *SyntaxError {
	for i, line := range strings.Split(string(data), "\n") {
		switch line, _, _ = strings.Cut(line, "#"); {
		case strings.HasPrefix(strings.TrimLeft(line, " "), "\t") && strings.TrimSpace(line) != "":
			return &SyntaxError{i + 1, "it is indented with a tab; use spaces"}
		case strings.HasPrefix(line, "```"):
			return &SyntaxError{i + 1, "it is a Markdown fence; remove it"}
		}
	}
	e := &SyntaxError{Cause: text.Clean(strings.TrimPrefix(err.Error(), "yaml: "))}
	if rest, ok := strings.CutPrefix(e.Cause, "line "); ok {
		number, cause, _ := strings.Cut(rest, ": ")
		e.Line, _ = strconv.Atoi(number) // the library wrote it
		e.Cause = cause
	}
	return e
}

// Resolve returns the node that n stands for, which is n unless it is an alias.
func Resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode && n.Alias != nil {
		return n.Alias
	}
	return n
}
