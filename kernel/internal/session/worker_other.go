//go:build !unix

package session

import "github.com/rankbook/rankbook/kernel/internal/toolchain"

func startWorker(string, string, string, *outlet) (*worker, error) { return nil, toolchain.Supported() }

func (*worker) kill() {}
