package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strconv"
)

// Connection is the file in which Jupyter tells a kernel where to listen.
type Connection struct {
	Transport string  `json:"transport"`
	IP        string  `json:"ip"` // for the ipc transport, the start of the sockets' paths
	Key       *string `json:"key"`
	Scheme    string  `json:"signature_scheme"`
	Shell     int     `json:"shell_port"`
	Control   int     `json:"control_port"`
	IOPub     int     `json:"iopub_port"`
	Stdin     int     `json:"stdin_port"`
	Heartbeat int     `json:"hb_port"`
	CurveKey  string  `json:"curve_secretkey,omitempty"`
}

// ReadConnection reads and checks a connection file. Nothing that bears on who
// can reach the kernel has a default.
func ReadConnection(path string) (Connection, error) {
	var c Connection
	data, err := os.ReadFile(path)
	if pathErr := (*fs.PathError)(nil); errors.As(err, &pathErr) {
		err = pathErr.Err
	}
	if err == nil {
		if err = json.Unmarshal(data, &c); err != nil {
			err = fmt.Errorf("it is not the JSON that Jupyter writes (%w)", err)
		}
	}
	if err == nil {
		err = c.check()
	}
	if err != nil {
		return c, fmt.Errorf("cannot use the connection file %s: %w; let Jupyter start the kernel, after rankbook kernel install", path, err)
	}
	return c, nil
}

func (c Connection) check() error {
	switch {
	case c.Transport != "tcp" && c.Transport != "ipc":
		return fmt.Errorf("transport is %q, not tcp or ipc", c.Transport)
	case c.IP == "":
		return errors.New("it has no ip")
	case c.Key == nil:
		return errors.New("it has no key")
	case *c.Key != "" && hashes[c.Scheme] == nil:
		return fmt.Errorf("signature_scheme is %q, not hmac-sha256, hmac-sha384 or hmac-sha512", c.Scheme)
	case c.CurveKey != "":
		return errors.New("it asks for CURVE encryption, which this kernel lacks")
	}
	used := map[int]bool{}
	names := []string{"shell", "control", "iopub", "stdin", "hb"}
	for i, port := range []int{c.Shell, c.Control, c.IOPub, c.Stdin, c.Heartbeat} {
		if port < 1 || port > 65535 || used[port] {
			return fmt.Errorf("%s_port is %d, which is not a port of its own from 1 to 65535", names[i], port)
		}
		used[port] = true
	}
	return nil
}

// Address returns where one of the ports is, as net.Listen takes it.
func (c Connection) Address(port int) (network, address string) {
	if c.Transport == "ipc" {
		return "unix", fmt.Sprintf("%s-%d", c.IP, port)
	}
	host := c.IP
	if host == "*" {
		host = "0.0.0.0"
	}
	// Go would take 0.0.0.0 to mean every IPv6 address too.
	network = "tcp"
	if net.ParseIP(host).To4() != nil {
		network = "tcp4"
	}
	return network, net.JoinHostPort(host, strconv.Itoa(port))
}
