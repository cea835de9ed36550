package capture

import "github.com/rankbook/rankbook/analysis/trace"

// Texts visits every text that came from the rank's files.
func (r *Rank) Texts(visit func(*string)) {
	for _, s := range []*string{&r.Host, &r.Process.Name, &r.Device.Name} {
		visit(s)
	}
	for _, names := range [][]string{r.Names, r.HostSide.Names} {
		for i := range names {
			visit(&names[i])
		}
	}
	for i := range r.Scopes {
		visit(&r.Scopes[i].Name)
	}
	for i := range r.HostSide.Threads {
		visit(&r.HostSide.Threads[i].Name)
	}
	for i := range r.Groups {
		visit(&r.Groups[i].Name)
		visit(&r.Groups[i].Description)
	}
	for i := range r.Ops {
		op := &r.Ops[i]
		visit(&op.Name)
		for _, args := range [][]trace.Arg{op.Inputs, op.Outputs} {
			for k := range args {
				visit(&args[k].Value)
				visit(&args[k].Recorded)
				visit(&args[k].Format)
			}
		}
	}
}
