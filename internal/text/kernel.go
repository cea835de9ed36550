package text

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// Short returns a kernel's or an operator's name in readable form and at most
// limit cells wide. A C++ signature loses its return type, namespaces,
// template arguments and parameters. A generic kernel keeps the functor that
// says what it does, as in "vectorized_elementwise_kernel<GeluCUDAKernelImpl>",
// and one that only launches a class, as CUTLASS's do, takes that class's name.
// For names that are shown together, use ShortAll.
func Short(name string, limit int) string { return shorten(name, limit, true) }

// Function is Short without the functor that a template was given, which takes far longer to find.
func Function(name string, limit int) string {
	function, _, _ := strings.Cut(shorten(name, limit, false), "<")
	return function
}

func shorten(name string, limit int, withFunctor bool) string {
	short := Clean(name)
	if strings.HasPrefix(short, "_Z") {
		short = unmangle(short)
	} else if isSignature(short) {
		short = shortenSignature(short, withFunctor)
	}
	return Truncate(short, limit)
}

// longestLabel is the length up to which brackets that hold no C++ are taken for part of a name, as in "mlp(F)".
const longestLabel = 40

func isSignature(name string) bool {
	if strings.HasPrefix(name, "void ") || strings.HasPrefix(name, "(anonymous namespace)") {
		return true
	}
	// "Memcpy HtoD (Pinned -> Device)" and labels of a user's are left alone.
	if !strings.ContainsAny(name, "<*&:") && (len(name) <= longestLabel || strings.Count(name, "(") > 1) {
		return false
	}
	open := strings.IndexAny(name, "<(")
	return open > 0 && strings.IndexAny(name[len(name)-1:], ">)") == 0 && name[open-1] != ' ' &&
		(strings.Contains(name, "::") || !strings.Contains(name[:open], " ")) && !strings.ContainsAny(name[:open], "./#")
}

var functor = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\w*(?:Functor\w*|_functor\w*|_kernel_cuda|_kernel_impl|_kernel\b|KernelImpl|Ops\b)|cutlass_\w+|GroupProblemShape`)
})

// launchedClass matches the start of a template's arguments, up to the end of the first name that is no number.
var launchedClass = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^<(?:\s*(?:\d+|true|false),)*\s*((?:\w+::)*)(\w+)`)
})

// isLauncher reports whether a function or a class only runs the class that it is given.
func isLauncher(name string) bool {
	switch strings.ToLower(name) {
	case "kernel", "kernel2", "device_kernel", "kernel_entry", "kentry", "global_kernel":
		return true
	}
	return strings.HasPrefix(name, "enable_")
}

func shortenSignature(signature string, withFunctor bool) string {
	signature = strings.ReplaceAll(signature, "(anonymous namespace)::", "")
	start, end := functionName(signature)
	if start >= end {
		return signature
	}
	base, rest := signature[start:end], signature[end:]
	for isLauncher(base) {
		class := launchedClass().FindStringSubmatch(rest)
		if class == nil || class[1] == "" && !strings.ContainsAny(class[2], "_ABCDEFGHIJKLMNOPQRSTUVWXYZ") { // a built-in type
			if space, ok := strings.CutSuffix(signature[:start], "::"); ok && base == signature[start:end] {
				base = space[strings.LastIndexAny(space, " :")+1:] + "::" + base
			}
			break
		}
		base, rest = class[2], rest[len(class[0]):]
	}
	if !withFunctor {
		return base
	}
	for _, candidate := range functor().FindAllString(rest, 16) {
		if !isWrapper(candidate) && candidate != base {
			return base + "<" + candidate + ">"
		}
	}
	return base
}

// functionName finds a function's own name in its signature. A return type may
// have template arguments of its own, so it is the last word outside all brackets.
func functionName(signature string) (start, end int) {
	depth, parentheses := 0, 0
	end = -1
	for i, r := range signature {
		if depth == 0 && end < 0 && (r == '<' || r == '(') {
			end = i
		}
		switch {
		case r == '(' && depth == 0:
			return start, end
		case r == '(':
			parentheses++
		case r == ')':
			parentheses--
		case parentheses > 0: // here < and > compare
		case r == '<':
			depth++
		case r == '>':
			depth--
		case depth == 0 && (r == ' ' || r == ':') && i+1 < len(signature) && signature[i+1] != '(':
			start, end = i+1, -1
		}
	}
	if end < 0 {
		end = len(signature)
	}
	return start, end
}

// isWrapper reports whether a functor only carries another, and so tells nothing.
func isWrapper(name string) bool {
	switch name {
	case "BinaryFunctor", "AUnaryFunctor", "BUnaryFunctor", "gpu_kernel_impl", "gpu_kernel", "Functor", "Ops":
		return true
	}
	return false
}

// mangledClass matches the start of mangled template arguments, up to the first name that is no number.
var mangledClass = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^I(?:L[a-z]\d+E)*(N?)(?:S\d*_)?`) })

// unmangle returns the last part of the qualified name in an Itanium-mangled symbol.
func unmangle(symbol string) string {
	name, rest := lastPart(strings.TrimLeft(symbol[2:], "NL"), strings.HasPrefix(symbol, "_ZN"))
	for isLauncher(name) {
		opening := mangledClass().FindStringSubmatch(rest)
		if opening == nil {
			break
		}
		class, after := lastPart(rest[len(opening[0]):], opening[1] != "")
		if class == "" {
			break
		}
		name, rest = class, after
	}
	if name == "" {
		return symbol
	}
	return strings.ToValidUTF8(name, "\uFFFD")
}

// lastPart reads names that each follow their length: one, or as many as there are if they are nested.
func lastPart(s string, nested bool) (last, rest string) {
	for {
		digits := len(s) - len(strings.TrimLeft(s, "0123456789"))
		n, err := strconv.Atoi(s[:digits])
		if err != nil || n == 0 || n > len(s)-digits {
			return last, s
		}
		if last, s = s[digits:digits+n], s[digits+n:]; !nested {
			return last, s
		}
	}
}
