package text

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// Short returns a kernel's or an operator's name in readable form and at most
// limit cells wide. A C++ signature loses its return type, namespaces,
// template arguments and parameters; a generic kernel keeps the functor that
// says what it does, as in "vectorized_elementwise_kernel<GeluCUDAKernelImpl>".
func Short(name string, limit int) string {
	short := Clean(name)
	if strings.HasPrefix(short, "_Z") {
		short = unmangle(short)
	} else if isSignature(short) {
		short = shortenSignature(short)
	}
	return Truncate(short, limit)
}

func isSignature(name string) bool {
	if strings.HasPrefix(name, "void ") || strings.HasPrefix(name, "(anonymous namespace)") {
		return true
	}
	// "Memcpy HtoD (Pinned -> Device)" and labels of a user's are left alone.
	open := strings.IndexAny(name, "<(")
	return open > 0 && strings.IndexAny(name[len(name)-1:], ">)") == 0 && name[open-1] != ' ' &&
		(strings.Contains(name, "::") || !strings.Contains(name[:open], " ")) && !strings.ContainsAny(name[:open], "./#")
}

var functor = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\w*(?:Functor\w*|_functor\w*|_kernel_cuda|_kernel_impl|_kernel\b|KernelImpl|Ops\b)|cutlass_\w+`)
})

func shortenSignature(signature string) string {
	signature = strings.ReplaceAll(signature, "(anonymous namespace)::", "")
	// A return type may have template arguments of its own, so look for the last word outside all brackets.
	depth, parentheses, start, end := 0, 0, 0, -1
scan:
	for i, r := range signature {
		if depth == 0 && end < 0 && (r == '<' || r == '(') {
			end = i
		}
		switch {
		case r == '(' && depth == 0:
			break scan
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
	if start >= end {
		return signature
	}
	base, best := signature[start:end], ""
	for _, candidate := range functor().FindAllString(signature[end:], 16) {
		if !isWrapper(candidate) {
			best = candidate
			break
		}
	}
	if best == "" {
		return base
	}
	return base + "<" + best + ">"
}

// isWrapper reports whether a functor only carries another, and so tells nothing.
func isWrapper(name string) bool {
	switch name {
	case "BinaryFunctor", "AUnaryFunctor", "BUnaryFunctor", "gpu_kernel_impl", "gpu_kernel", "Functor", "Ops":
		return true
	}
	return false
}

// unmangle returns the last part of the qualified name in an Itanium-mangled symbol.
func unmangle(symbol string) string {
	rest, last := strings.TrimLeft(symbol[2:], "NL"), symbol
	for {
		digits := len(rest) - len(strings.TrimLeft(rest, "0123456789"))
		n, err := strconv.Atoi(rest[:digits])
		if err != nil || n == 0 || n > len(rest)-digits {
			return strings.ToValidUTF8(last, "\uFFFD")
		}
		last, rest = rest[digits:digits+n], rest[digits+n:]
		if symbol[2] != 'N' {
			rest = ""
		}
	}
}
