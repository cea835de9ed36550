package roofline

import (
	"math"

	"github.com/rankbook/rankbook/analysis/trace"
)

// movementFormulas are for operators that move data and compute next to nothing.
func movementFormulas() formulas {
	return formulas{
		"copy_":                           func(c call) Work { return moved(Copy, c.in(0), c.in(0).bytes()+c.in(1).read()) },
		"fill_ zero_":                     func(c call) Work { return moved(Copy, c.in(0), c.in(0).bytes()) },
		"flip roll tril triu tril_ triu_": func(c call) Work { return moved(Copy, c.in(0), c.in(0).read()+c.in(0).bytes()) },
		"cat _cat _chunk_cat":             func(c call) Work { return listWork(Copy, 2*c.in(0).listElements(), 0) },
		"split_with_sizes_copy fsdp::split_with_sizes_copy": func(c call) Work { return moved(Copy, c.in(0), 2*c.in(0).bytes()) },
		"arange": arange,
		"_C_cache_ops::reshape_and_cache _C_cache_ops::reshape_and_cache_flash": func(c call) Work { // it touches only the new tokens' slots
			k, v, cache := c.in(0), c.in(1), c.in(2)
			return moved(Copy, k, k.read()+v.read()+(k.n()+v.n())*cache.size()+c.in(4).read())
		},

		"embedding": func(c call) Work {
			table, indices := c.in(0), c.in(1)
			return moved(Embedding, table, indices.read()+2*indices.n()*table.dim(-1)*table.size())
		},
		"embedding_dense_backward": func(c call) Work { // a nested fill writes the zeros of the table's gradient
			dy := c.in(0)
			return Work{Family: Embedding, Type: dy.Type, VectorOps: dy.n(), Bytes: c.in(1).read() + 2*dy.bytes()}
		},
		"_embedding_bag _embedding_bag_forward_only": func(c call) Work {
			table, indices, bags := c.in(0), c.in(1), c.in(2)
			return Work{Family: Embedding, Type: table.Type, VectorOps: indices.n() * table.dim(-1),
				Bytes: indices.read() + bags.read() + (indices.n()+bags.n())*table.dim(-1)*table.size()}
		},

		"index_select":     indexSelect,
		"gather":           func(c call) Work { return moved(Indexing, c.in(0), c.in(2).read()+2*c.in(2).n()*c.in(0).size()) },
		"scatter scatter_": scatter(1),
		"scatter_add scatter_add_ scatter_reduce scatter_reduce_": scatter(2),
		"index_copy index_copy_":                                  func(c call) Work { return moved(Indexing, c.in(0), c.in(2).read()+2*c.in(3).bytes()) },
		"index_add index_add_":                                    func(c call) Work { return moved(Indexing, c.in(0), c.in(2).read()+3*c.in(3).bytes()) },
		"index":                                                   index,
		"_index_put_impl_":                                        indexPut,
		// What these move depends on the data, or on passes that the shapes do not show.
		"nonzero masked_select masked_scatter_ take repeat_interleave _unique2 unique_dim bincount histc sort topk": func(call) Work { return uncounted },
	}
}

func moved(family Family, of arg, bytes float64) Work {
	return Work{Family: family, Type: of.Type, Bytes: bytes}
}

// listNote goes with a Type of UnknownType. A job corrects the bytes where the kernel's name gives the type.
const listNote = "a list records no data type; its elements are taken to be 4 bytes"

func listWork(family Family, elementsMoved, ops float64) Work {
	return Work{Family: family, Type: trace.UnknownType, VectorOps: ops, Bytes: elementsMoved * trace.FP32.Size(), Note: listNote}
}

func arange(c call) Work {
	out := c.in(3)
	return moved(Copy, out, (c.in(1).number()-c.in(0).number())/c.in(2).number()*out.size())
}

func indexSelect(c call) Work {
	x, indices := c.in(0), c.in(2)
	dim := c.in(1).number()
	w := moved(Indexing, x, indices.read()+2*indices.n()*x.n()/x.dim(int(or(dim, 0)))*x.size())
	if math.IsNaN(dim) {
		w.Note = "the dimension was not recorded, and is taken to be the first"
	}
	return w
}

// scatter touches each target the given number of times: once to write, twice to add.
func scatter(touches float64) formula {
	return func(c call) Work {
		x, indices := c.in(0), c.in(2)
		passes := touches
		if c.in(3).isTensor() {
			passes++
		}
		return moved(Indexing, x, indices.read()+passes*indices.n()*x.size())
	}
}

// index is counted only where the indices' shapes were recorded, and takes them to be for the leading dimensions.
func index(c call) Work {
	x, indices := c.in(0), c.in(1)
	if len(indices.List) == 0 || len(indices.List) > x.rank() {
		return uncounted
	}
	for _, dims := range indices.List {
		if len(dims) == 0 { // a dimension taken whole, or a scalar: they look the same
			return uncounted
		}
	}
	out := broadcast(indices.List...) * product(x.Dims[len(indices.List):])
	w := moved(Indexing, x, indices.listElements()*indexSize+2*out*x.size())
	w.Note = "the indices are taken to be positions, not a mask"
	return w
}

func indexPut(c call) Work {
	values := c.in(2)
	if values.rank() == 0 { // one value for any number of places
		return uncounted
	}
	return moved(Indexing, values, values.read()+values.bytes())
}
