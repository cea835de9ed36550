package xplane

import (
	"strconv"
	"strings"
)

// parseInstruction reads text such as
//
//	%sum = f32[8,128]{1,0:T(8,128)S(1)} all-reduce(f32[8,128]{1,0} %x), replica_groups=[4,2]<=[2,4]T(1,0)
//
// It takes what it understands. Text of another kind gives an instruction with no opcode.
func parseInstruction(text string) *instruction {
	in := &instruction{}
	name, rest, ok := strings.Cut(text, " = ")
	if !ok {
		return in
	}
	results, rest := cutOutside(rest, ' ')
	opcode, rest, ok := strings.Cut(rest, "(")
	if !ok {
		return in
	}
	operands, attributes := cutOutside(rest, ')')
	in.name, in.opcode = strings.Clone(strings.TrimPrefix(name, "%")), strings.Clone(opcode)
	in.results, in.operands = parseTensors(results), parseTensors(operands)
	first, _ := cutOutside(operands, ',')
	in.firstOperand = strings.Clone(strings.TrimPrefix(first[strings.LastIndexByte(first, ' ')+1:], "%"))
	channel, global := false, false
	for attributes != "" {
		var attribute string
		attribute, attributes = cutOutside(attributes, ',')
		switch key, value, _ := strings.Cut(strings.TrimSpace(attribute), "="); key {
		case "custom_call_target":
			in.target = strings.Clone(strings.Trim(value, `"`))
		case "replica_groups":
			in.devices = parseGroups(value)
		case "source_target_pairs":
			in.devices.pairs = parseGroups(value).lists
		case "channel_id":
			channel = true
		case "use_global_device_ids":
			global = value == "true"
		case "is_host_transfer": // transfers between slices of a pod go through the host too
			in.toHost = value == "true" && !strings.Contains(text, "megascale")
		}
	}
	in.checkNumbering(channel, global)
	return in
}

// checkNumbering forgets groups that number replicas of a partitioned program, and not its devices.
func (in *instruction) checkNumbering(channel, global bool) {
	if channel && !global && (strings.Contains(in.opcode, "reduce") || strings.Contains(in.opcode, "all-gather")) {
		in.devices = deviceGroups{}
	}
}

// cutOutside cuts at the first separator that is outside all brackets and quotes.
func cutOutside(s string, separator byte) (before, after string) {
	depth, quoted := 0, false
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == separator && depth == 0:
			return s[:i], s[i+1:]
		case c == '(' || c == '[' || c == '{':
			depth++
		case c == ')' || c == ']' || c == '}':
			depth--
		}
	}
	return s, ""
}

// parseTensors finds every shape in a list, whatever tuples, names and comments lie around them.
func parseTensors(s string) (tensors []tensor) {
	for {
		before, rest, ok := strings.Cut(s, "[")
		if !ok {
			return tensors
		}
		var dims string
		dims, s, _ = strings.Cut(rest, "]")
		t := tensor{element: strings.Clone(before[strings.LastIndexAny(before, " (,/")+1:]), dims: parseNumbers(dims)}
		if strings.HasPrefix(s, "{") {
			var layout string
			layout, s = cutOutside(s[1:], '}')
			t.onChip = strings.Contains(layout, "S(") && !strings.Contains(layout, "S(0)") && !strings.Contains(layout, "S(5)") // 5 is the host's
		}
		tensors = append(tensors, t)
	}
}

// parseNumbers reads "2,4". A dimension that varies, "<=4", counts as its bound.
func parseNumbers(s string) (numbers []int64) {
	for word := range strings.SplitSeq(s, ",") {
		if n, err := strconv.ParseInt(strings.TrimLeft(word, " <="), 10, 64); err == nil && n >= 0 {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

// parseGroups reads "{{0,1},{2,3}}" or "[4,2]<=[2,4]T(1,0)".
func parseGroups(s string) (g deviceGroups) {
	if pairs, ok := strings.CutPrefix(s, pairsPrefix); ok && strings.HasPrefix(pairs, "{") {
		return deviceGroups{pairs: parseGroups(pairs).lists}
	}
	if strings.HasPrefix(s, "{{") {
		for list := range strings.SplitSeq(s, "}") {
			if ids := parseNumbers(strings.TrimLeft(list, ", {")); len(ids) > 0 {
				g.lists = append(g.lists, ids)
			}
		}
		return g
	}
	shape, rest, _ := strings.Cut(s, "]<=[")
	dims, transpose, _ := strings.Cut(rest, "]")
	if cut := parseNumbers(strings.TrimPrefix(shape, "[")); len(cut) == 2 && strings.HasPrefix(s, "[") {
		g.size, g.dims, g.transpose = cut[1], parseNumbers(dims), parseNumbers(strings.Trim(transpose, "T()"))
	}
	return g
}
