package plan

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rankbook/rankbook/internal/text"
	"github.com/rankbook/rankbook/internal/yamlfile"
)

const fileVersion = "1"

// ReadInputs reads a YAML plan file. An error names the file, the line and the key.
func ReadInputs(path string) (Inputs, error) {
	data, err := yamlfile.Read(path)
	if errors.Is(err, yamlfile.ErrTooLarge) {
		return Inputs{}, fmt.Errorf("%s is over 1 MiB, so it is not a plan file; give a small YAML file", path)
	} else if err != nil {
		return Inputs{}, fmt.Errorf("cannot read the plan file %s: %w", path, err)
	}
	in, err := parseInputs(data, filepath.Dir(path))
	if err != nil {
		return Inputs{}, fmt.Errorf("%s: %w", path, err)
	}
	return in, nil
}

// parseInputs reads a plan file that lies in dir.
func parseInputs(data []byte, dir string) (Inputs, error) {
	var in Inputs
	entries, err := topLevel(data)
	if err != nil {
		return in, err
	}
	at := slices.IndexFunc(entries, func(e entry) bool { return e.key == "version" })
	if at < 0 {
		return in, errors.New(`the key version is missing; begin the file with "version: 1"`)
	}
	if e := entries[at]; e.value.Value != fileVersion {
		return in, e.fault(fmt.Errorf("this rankbook reads version 1, not %s; a later version needs a newer rankbook", quote(e.value.Value)))
	}
	for _, e := range slices.Delete(entries, at, at+1) {
		if e.key == "prices" {
			err = readPrices(&in, e, dir)
		} else {
			err = e.set(&in, e.key, "")
		}
		if err != nil {
			return in, err
		}
		// A clash is blamed on the key that brings it about.
		if err := in.Check(); err != nil {
			return in, e.fault(err)
		}
	}
	in.Target.Device = beside(dir, in.Target.Device)
	return in, nil
}

// beside takes the path of a device file from the plan file's folder.
func beside(dir, device string) string {
	if ending := strings.ToLower(filepath.Ext(device)); ending != ".yaml" && ending != ".yml" || filepath.IsAbs(device) {
		return device
	}
	return filepath.Join(dir, device)
}

func readPrices(in *Inputs, e entry, dir string) error {
	if e.blank() {
		return nil
	}
	if e.value.Kind != yaml.MappingNode {
		return e.fault(errors.New(`give a line for each device, such as "H100: 2.50"`))
	}
	prices, err := entriesOf(e.value)
	if err != nil {
		return err
	}
	for _, price := range prices {
		device := beside(dir, price.key)
		price.key = "prices." + price.key
		// In braces, a decimal comma starts another key.
		if price.blank() && e.value.Style == yaml.FlowStyle {
			return price.fault(errors.New("it has no price; write decimals with a point, such as 2.50"))
		}
		if err := price.set(in, "price", device+"="); err != nil {
			return err
		}
	}
	return nil
}

// entry is a key of a mapping, and its value.
type entry struct {
	key   string
	line  int
	value *yaml.Node
}

func (e entry) fault(err error) error {
	return fmt.Errorf("line %d: %s: %w", e.line, text.Truncate(text.Clean(e.key), 60), err)
}

// blank reports a key without a value, as in a form that is not yet filled in.
func (e entry) blank() bool { return e.value.ShortTag() == "!!null" }

func (e entry) set(in *Inputs, key, prefix string) error {
	switch _, known := setters[key]; {
	case !known:
		keys := append(slices.Collect(maps.Keys(setters)), "prices")
		slices.Sort(keys)
		return e.fault(errors.New("there is no such key; choose from " + strings.Join(keys, ", ")))
	case e.blank():
		return nil
	case e.value.Kind != yaml.ScalarNode:
		return e.fault(errors.New("give a single value, not a list or further keys"))
	}
	if err := in.Set(key, prefix+e.value.Value); err != nil {
		return e.fault(fmt.Errorf("%s will not do; %w", quote(e.value.Value), err))
	}
	return nil
}

func quote(s string) string { return fmt.Sprintf("%q", text.Truncate(s, 40)) }

func topLevel(data []byte) ([]entry, error) {
	switch roots, err := yamlfile.Documents(data); {
	case err != nil:
		return nil, fmt.Errorf(`%w; a plan file is YAML in UTF-8, with one "key: value" to a line`, err)
	case len(roots) > 1:
		return nil, fmt.Errorf("line %d: a second document begins; keep one plan to a file", roots[1].Line)
	case len(roots) == 0 || roots[0].Kind != yaml.MappingNode:
		return nil, errors.New(`it holds no keys; begin the file with "version: 1", and give one "key: value" to a line`)
	default:
		return entriesOf(roots[0])
	}
}

func entriesOf(mapping *yaml.Node) ([]entry, error) {
	var entries []entry
	lines := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		e := entry{strings.TrimSpace(pair[0].Value), pair[0].Line, yamlfile.Resolve(pair[1])}
		if line, ok := lines[e.key]; ok {
			return nil, e.fault(fmt.Errorf("it is also on line %d; keep one", line))
		}
		lines[e.key] = e.line
		entries = append(entries, e)
	}
	return entries, nil
}
