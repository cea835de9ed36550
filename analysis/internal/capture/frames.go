package capture

import (
	"slices"
	"strings"
)

// libraries are the folders and files whose frames tell a user nothing about
// their own model. The profiler strips Python's search path from most names.
var libraries = []string{
	"torch/", "torch_npu/", "triton/", "tqdm/", "numpy/", "multiprocessing/", "concurrent/", "asyncio/", "importlib/", "logging/", "collections/",
	"threading.py", "contextlib.py", "functools.py", "runpy.py", "typing.py", "queue.py", "copy.py",
}

// UsersFrame reports whether a frame, such as "model.py(12): forward", is in
// the user's code, which includes model libraries.
func UsersFrame(name string) bool {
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
