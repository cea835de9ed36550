package roofline

import "strings"

func optimizerFormulas() formulas {
	return formulas{
		"_fused_adam_ _fused_adamw_": fusedUpdate(2),
		"_fused_adagrad_":            fusedUpdate(1),
		"_fused_sgd_": func(c call) Work {
			if len(c.in(2).List) == 0 { // no momentum
				return fusedUpdate(0)(c)
			}
			return fusedUpdate(1)(c)
		},
		"_amp_foreach_non_finite_check_and_unscale_": func(c call) Work {
			n := c.in(0).listElements()
			return listWork(Optimizer, 2*n, n)
		},
	}
}

// fusedUpdate reads the gradients, and rewrites the parameters and each of their states.
func fusedUpdate(states float64) formula {
	return func(c call) Work {
		n := c.in(0).listElements()
		return listWork(Optimizer, n*(3+2*states), updateOps*n)
	}
}

// foreach applies one operator to lists of tensors, as optimizers do.
func foreach(c call) Work {
	n, passes := c.in(0).listElements(), 0.0
	for i := range c.Inputs {
		if len(c.in(i).List) > 0 {
			passes++
		}
	}
	switch strings.TrimPrefix(c.Name, "aten::_foreach_") {
	case "norm", "max":
		return listWork(Reduction, n, n)
	case "zero_", "copy_": // the first list is only written
		return listWork(Copy, passes*n, 0)
	}
	return listWork(Optimizer, (passes+1)*n, passes*n)
}
