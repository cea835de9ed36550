package kineto

import (
	"bytes"
	"strings"

	"github.com/rankbook/rankbook/analysis/trace"
)

type category uint8

const (
	ignored category = iota
	catKernel
	catCopy
	catMemset
	catLaunch
	catOperator
	catAnnotation
	catFrame
	catRecording
)

func categoryOf(cat []byte) category {
	switch string(cat) {
	case "kernel", "Kernel":
		return catKernel
	case "gpu_memcpy", "Memcpy":
		return catCopy
	case "gpu_memset", "Memset":
		return catMemset
	case "cuda_runtime", "cuda_driver", "Runtime", "xpu_runtime", "xpu_driver":
		return catLaunch
	case "cpu_op", "Operator":
		return catOperator
	case "user_annotation":
		return catAnnotation
	case "python_function":
		return catFrame
	case "Trace":
		return catRecording
	}
	return ignored
}

// elementType reads both spellings of a type: C++'s for an operator's inputs,
// and PyTorch's for a collective.
func elementType(name string) trace.DType {
	name = strings.TrimPrefix(name, "c10::")
	switch name {
	case "", "Scalar", "ScalarList", "TensorList", "GenericList", "None", "Device", "String", "Tuple":
		return trace.NotTensor
	case "double", "Double":
		return trace.FP64
	case "float", "Float":
		return trace.FP32
	case "BFloat16":
		return trace.BF16
	case "Half":
		return trace.FP16
	case "long int", "long", "long long", "long long int", "__int64", "long unsigned int", "unsigned long", "Long", "UInt64":
		return trace.Int64
	case "int", "unsigned int", "qint32", "Int", "UInt32":
		return trace.Int32
	case "short int", "short", "short unsigned int", "unsigned short", "Short", "UInt16":
		return trace.Int16
	case "signed char", "unsigned char", "char", "qint8", "quint8", "Byte", "Char", "QInt8", "QUInt8":
		return trace.Int8
	case "bool", "Bool":
		return trace.Bool
	case "complex<float>", "ComplexFloat":
		return trace.Complex64
	case "complex<double>", "ComplexDouble":
		return trace.Complex128
	}
	switch {
	case strings.HasPrefix(name, "Float8_"):
		return trace.FP8
	case strings.HasPrefix(name, "Float4_"):
		return trace.FP4
	}
	return trace.UnknownType
}

// foreignAccelerator returns the kind of device that a category belongs to, if it is one whose events are not read.
func foreignAccelerator(cat []byte) string {
	switch word, _, _ := bytes.Cut(cat, []byte("_")); string(word) {
	case "mtia":
		return "Meta's MTIA"
	case "hpu":
		return "Intel's Gaudi"
	case "privateuse1":
		return "a PyTorch plug-in's accelerator"
	}
	return ""
}
