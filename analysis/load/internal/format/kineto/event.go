package kineto

// field is a member of an event, or of its args, that the reader uses.
type field uint8

const (
	unused field = iota
	fPhase
	fCategory
	fName
	fProcess
	fThread
	fStart
	fDuration
	fArgs

	fArgName
	fCorrelation
	fExternal
	fDevice
	fStream
	fGrid
	fBytes
	fGraph
	fSequence
	fForwardThread
	fCallStack

	fDims
	fTypes
	fValues
	fStrides

	fDeviceType
	fDeviceID
	fAllocated
	fReserved
	fAddress
	fBlockBytes

	fCollective
	fIn
	fOut
	fElementType
	fGroupSize
	fGroupName
	fGroupID
	fGroupDescription
	fGroupRanks
	fRankStart
	fRankStride
	fGroupRank
	fSource
	fDestination
	fCommSequence

	fieldCount
	objectEnd // no member, but the closing brace
)

func eventField(key []byte) field {
	switch string(key) {
	case "ph":
		return fPhase
	case "cat":
		return fCategory
	case "name":
		return fName
	case "pid":
		return fProcess
	case "tid":
		return fThread
	case "ts":
		return fStart
	case "dur":
		return fDuration
	case "args":
		return fArgs
	}
	return unused
}

func argField(key []byte) field {
	switch string(key) {
	case "name":
		return fArgName
	case "correlation":
		return fCorrelation
	case "External id", "external id":
		return fExternal
	case "device":
		return fDevice
	case "stream":
		return fStream
	case "grid":
		return fGrid
	case "bytes":
		return fBytes
	case "graph id":
		return fGraph
	case "Sequence number":
		return fSequence
	case "Fwd thread id":
		return fForwardThread
	case "Call stack":
		return fCallStack
	case "Input Dims", "Input dims":
		return fDims
	case "Input type":
		return fTypes
	case "Concrete Inputs":
		return fValues
	case "Input Strides":
		return fStrides
	case "Device Type":
		return fDeviceType
	case "Device Id":
		return fDeviceID
	case "Total Allocated":
		return fAllocated
	case "Total Reserved":
		return fReserved
	case "Addr":
		return fAddress
	case "Bytes":
		return fBlockBytes
	case "Collective name":
		return fCollective
	case "In msg nelems":
		return fIn
	case "Out msg nelems":
		return fOut
	case "dtype":
		return fElementType
	case "Group size":
		return fGroupSize
	case "Process Group Name":
		return fGroupName
	case "Process Group ID":
		return fGroupID
	case "Process Group Description":
		return fGroupDescription
	case "Process Group Ranks":
		return fGroupRanks
	case "Global rank start":
		return fRankStart
	case "Global rank stride":
		return fRankStride
	case "Rank":
		return fGroupRank
	case "Src Rank":
		return fSource
	case "Dst Rank":
		return fDestination
	case "Seq":
		return fCommSequence
	}
	return unused
}

// An event notes where each field lies in the scanner's bytes. Members come in
// any order, so nothing can be decoded, or known to be needless, before the end.
type event struct {
	buf  []byte
	have uint64
	at   [fieldCount]struct{ from, to int32 }

	outer, args layout
}

func (e *event) has(f field) bool { return e.have&(1<<f) != 0 }

func (e *event) get(f field) raw {
	if !e.has(f) {
		return nil
	}
	return e.buf[e.at[f].from:e.at[f].to]
}

func (e *event) set(f field, from, to int) {
	e.have |= 1 << f
	e.at[f].from, e.at[f].to = int32(from), int32(to)
}

// scan reads the object at which s stands.
func (e *event) scan(s *scanner) {
	e.buf, e.have = s.buf, 0
	e.members(s, &e.outer, eventField, 1)
}

func (e *event) members(s *scanner, known *layout, classify func([]byte) field, depth int) {
	s.pos++
	for at := &known.opening; ; {
		var followed bool
		if at, followed = e.follow(s, at); !followed {
			if at = known.learn(at, s, classify); at == nil {
				return
			}
		}
		switch {
		case at.field == objectEnd:
			return
		case at.field == fArgs && s.peek() == '{':
			e.members(s, &e.args, argField, 2)
		default:
			from := s.value('}', depth)
			e.set(at.field, from, s.pos)
		}
	}
}
