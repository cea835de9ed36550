package kineto

import (
	"slices"
	"strconv"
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

// kernelKind tells the copies and fills that some ROCm versions record as
// kernels from real ones, so that a job's figures do not depend on the version.
func kernelKind(name string) trace.Kind {
	switch {
	case strings.HasPrefix(name, "__amd_rocclr_copy"):
		return trace.Copy
	case strings.HasPrefix(name, "__amd_rocclr_fill"):
		return trace.Memset
	}
	return trace.Compute
}

// role is what the name of a host range says about it.
type role uint8

const (
	plain role = iota

	// Operators.
	aten
	evaluate           // the autograd engine running one backward node
	checkpointBackward // the node that runs a checkpointed forward pass again
	compiledForward
	commRecord
	symmetricMemory

	// Annotations, which old versions file as operators.
	stepMark
	optimizerStep
	zeroGrad
	loading
	ncclCall
	label
)

func (r role) annotation() bool { return r >= stepMark }

const stepPrefix = "ProfilerStep#"

func roleOf(name string) role {
	begins := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(name, p) })
	}
	switch {
	case begins("aten::"):
		return aten
	case begins("autograd::engine::evaluate_function"):
		return evaluate
	case strings.HasSuffix(name, "CheckpointFunctionBackward"):
		return checkpointBackward
	case name == "CompiledFunction":
		return compiledForward
	case name == "record_param_comms":
		return commRecord
	case begins("symm_mem::") && !strings.Contains(name, "matmul"):
		return symmetricMemory
	case begins(stepPrefix):
		if _, ok := stepNumber(name); ok {
			return stepMark
		}
		return label
	case begins("Optimizer.step#"):
		return optimizerStep
	case begins("Optimizer.zero_grad#"):
		return zeroGrad
	case begins("enumerate(DataLoader)#", "enumerate(DataPipe)#") || namesLoading(name):
		return loading
	case begins("nccl:", "rccl:") && !begins("nccl::", "rccl::"):
		return ncclCall
	case begins("gloo:", "## ", "DistributedDataParallel.", "FullyShardedDataParallel.", "FSDP::"):
		return label
	}
	return plain
}

func stepNumber(name string) (int, bool) {
	n, err := strconv.ParseUint(strings.TrimPrefix(name, stepPrefix), 10, 31)
	return int(n), err == nil
}

// letters returns s in lower case with everything else left out, which makes
// "all_reduce", "allreduce" and "AllReduce" one word.
func letters(s string) string {
	return strings.Map(func(r rune) rune {
		if r |= 0x20; r < 'a' || r > 'z' {
			return -1
		}
		return r
	}, s)
}

// namesLoading reports whether a user's label is one of the usual ones for fetching a batch.
func namesLoading(name string) bool {
	switch letters(name) {
	case "dataload", "dataloader", "dataloading", "loaddata", "getbatch", "nextbatch", "loadbatch", "fetchbatch", "batchgenerator":
		return true
	}
	return false
}

// libraries are the folders and files whose frames tell a user nothing about
// their own model. The profiler strips Python's search path from most names.
var libraries = []string{
	"torch/", "triton/", "tqdm/", "numpy/", "multiprocessing/", "concurrent/", "asyncio/", "importlib/", "logging/", "collections/",
	"threading.py", "contextlib.py", "functools.py", "runpy.py", "typing.py", "queue.py", "copy.py",
}

// usersFrame reports whether a frame, such as "model.py(12): forward", is in
// the user's code, which includes model libraries.
func usersFrame(name string) bool {
	if !strings.Contains(name, "): ") || strings.Contains(name, "torchinductor_") {
		return false
	}
	if strings.HasPrefix(name, "<") {
		return strings.HasPrefix(name, "<ipython-input") || strings.HasPrefix(name, "<stdin>")
	}
	path := strings.ReplaceAll(name, `\`, "/")
	if _, rest, ok := strings.Cut(path, "-packages/"); ok {
		path = rest
	} else if strings.Contains(path, "/lib/python3") {
		return false
	}
	return !slices.ContainsFunc(libraries, func(p string) bool { return strings.HasPrefix(path, p) })
}

// collectiveOf reads names such as "_allgather_base" and "nccl:all_reduce".
func collectiveOf(name string) trace.Collective {
	word := letters(name)
	for _, c := range []struct {
		word string
		is   trace.Collective
	}{ // those that contain another come first
		{"barrier", trace.Barrier}, {"reducescatter", trace.ReduceScatter}, {"allreduce", trace.AllReduce},
		{"allgather", trace.AllGather}, {"alltoall", trace.AllToAll}, {"broadcast", trace.Broadcast},
		{"reduce", trace.Reduce}, {"gather", trace.Gather}, {"scatter", trace.Scatter},
		{"sendrecv", trace.SendRecv}, {"send", trace.Send}, {"recv", trace.Recv},
	} {
		if strings.Contains(word, c.word) {
			return c.is
		}
	}
	return trace.UnknownCollective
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
