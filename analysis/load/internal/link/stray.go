package link

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rankbook/rankbook/internal/text"
)

// A process often touches a device that it does not work on, most often device 0,
// by loading a checkpoint or making a tensor there. That makes no rank.
const (
	// strayShare is the share of its busiest device's time below which a process
	// of a distributed job is taken to have touched another's device by mistake. It must
	// have few events there too, since the busiest's time may be all waiting for that device.
	strayShare = 0.05
	// negligibleShare is the same for any other, in both time and kernels: one
	// process may well spread a model unevenly over its devices.
	negligibleShare = 0.01
)

// Busiest returns the use that is surest to be a rank, or zero if there is none.
func Busiest(uses []Use) Use {
	if len(uses) == 0 {
		return Use{}
	}
	return slices.MaxFunc(uses, func(a, b Use) int {
		return cmp.Or(cmp.Compare(min(a.Kernels, 1), min(b.Kernels, 1)), cmp.Compare(a.Busy, b.Busy))
	})
}

// Negligible reports whether u is too little to be a rank beside busiest.
func (u Use) Negligible(busiest Use) bool {
	return u.Kernels == 0 && busiest.Kernels > 0 ||
		u.Busy < negligibleShare*busiest.Busy && float64(u.Kernels) < negligibleShare*float64(busiest.Kernels)
}

// Working returns those of a process's devices that are ranks, and a warning of any others.
func Working(uses []Use, distributed bool) (devices []int, warning string) {
	busiest := Busiest(uses)
	var strays []int
	events := 0
	for _, u := range uses {
		if u != busiest && (u.Kernels == 0 || u.Negligible(busiest) || distributed && u.Busy < strayShare*busiest.Busy && 2*u.Events <= busiest.Events) {
			strays, events = append(strays, u.Device), events+u.Events
		} else {
			devices = append(devices, u.Device)
		}
	}
	if len(strays) > 0 {
		warning = fmt.Sprintf("works on %s but also touched %s, which is left out with %s; if that is not meant, call torch.cuda.set_device first",
			text.Numbered("device", devices), text.Numbered("device", strays), text.Plural(events, "event"))
	}
	return devices, warning
}
