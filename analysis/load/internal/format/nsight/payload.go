package nsight

import (
	"encoding/binary"
	"encoding/hex"
	"math"

	"github.com/rankbook/rankbook/analysis/load/internal/nvtx"
	"github.com/rankbook/rankbook/analysis/load/internal/sqlite"
)

// schemas says where the fields of NCCL's payloads lie, by domain and schema, and then by the field's name.
type schemas map[[2]uint64]map[string]entry

type entry struct{ offset, size int64 }

func (f *file) readSchemas() schemas {
	all := schemas{}
	var domain, schema, kind, offset int64
	var name string
	f.db.Scan("NVTX_PAYLOAD_SCHEMA_ENTRIES", "", func() {
		key := [2]uint64{uint64(domain), uint64(schema)}
		if all[key] == nil {
			all[key] = map[string]entry{}
		}
		switch kind { // NVTX's numbers for the types
		case 5, 6, 15, 16: // int, unsigned, int32_t, uint32_t
			all[key][name] = entry{max(0, offset), 4}
		case 17, 18, 22: // int64_t, uint64_t, size_t
			all[key][name] = entry{max(0, offset), 8}
		}
	}, sqlite.Col("domainId", &domain), sqlite.Col("schemaId", &schema), sqlite.Col("name", &name), sqlite.Col("type", &kind), sqlite.Col("offset", &offset))
	return all
}

// decode reads a payload, given in hexadecimal. Four 64-bit words come first: its domain, its schema, and two of size.
func (s schemas) decode(hexadecimal string) nvtx.Arguments {
	const header = 32
	args := nvtx.NoArguments()
	data, err := hex.DecodeString(hexadecimal)
	if err != nil || len(data) < header {
		return args
	}
	fields := s[[2]uint64{binary.LittleEndian.Uint64(data), binary.LittleEndian.Uint64(data[8:])}]
	value := func(name string) (uint64, bool) {
		e, ok := fields[name]
		if !ok || e.offset > int64(len(data))-header-e.size {
			return 0, false
		}
		var word [8]byte
		copy(word[:e.size], data[header+e.offset:])
		return binary.LittleEndian.Uint64(word[:]), true
	}
	args.Communicator, _ = value("NCCL communicator ID")
	for name, into := range map[string]*int64{"Message size [bytes]": &args.Bytes, "Peer rank": &args.Peer, "No. of ranks": &args.Members} {
		if n, ok := value(name); ok && n <= math.MaxInt64 {
			*into = int64(n)
		}
	}
	return args
}
