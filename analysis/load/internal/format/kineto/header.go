package kineto

import (
	"math"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
)

// headerKeys are the top-level keys that only a profiler writes.
var headerKeys = []string{"distributedInfo", "deviceProperties", "baseTimeNanoseconds", "displayTimeUnit", "traceName"}

// header is what the top level says. Any of it may follow the events.
type header struct {
	rank, world int
	host        string
	base        time.Duration
	synthetic   bool
	withStack   bool
	devices     []capture.Device
}

func (c *collector) header(key string, value raw) {
	h := &c.head
	switch key {
	case "baseTimeNanoseconds":
		h.base = time.Duration(value.or(0))
	case "host_name":
		h.host = value.text()
	case "rankbook_synthetic":
		h.synthetic = value.truth()
	case "with_stack":
		h.withStack = h.withStack || value.truth()
	case "deviceProperties":
		h.devices = nil
		for item := range value.elements() {
			const mostDevices = 1 << 12
			if len(h.devices) < mostDevices {
				h.devices = append(h.devices, readDevice(item, len(h.devices)))
			}
		}
	case "distributedInfo":
		for key, value := range value.members() {
			switch key {
			case "rank":
				h.rank = value.small(math.MaxInt32, capture.None)
			case "world_size":
				h.world = value.small(math.MaxInt32, 0)
			case "pg_config":
				c.groups.configure(value)
			}
		}
	}
}

func readDevice(v raw, place int) capture.Device {
	d := capture.Device{Index: place}
	for key, value := range v.members() {
		n := value.small(math.MaxInt32, 0)
		switch key {
		case "id":
			d.Index = n
		case "name":
			d.Name = value.text()
		case "totalGlobalMem":
			d.MemoryBytes = max(0, value.or(0))
		case "numSms":
			d.Units = n
		case "computeMajor":
			d.Major = n
		case "computeMinor":
			d.Minor = n
		case "warpSize":
			d.WarpSize = n
		}
	}
	return d
}

// device describes the device with that index. ROCm numbers the host's
// processors too in its events, so an index may not be listed; it then gets
// the description that all listed devices share, if they do.
func (h *header) device(index int) capture.Device {
	var d capture.Device
	if i := slices.IndexFunc(h.devices, func(d capture.Device) bool { return d.Index == index }); i >= 0 {
		d = h.devices[i]
	} else if len(h.devices) > 0 && !slices.ContainsFunc(h.devices, func(d capture.Device) bool {
		return d.Name != h.devices[0].Name || d.Units != h.devices[0].Units
	}) {
		d = h.devices[0]
	}
	d.Index = index
	return d
}
