// Package wire reads and writes the messages of Jupyter's protocol, version 5.3.
//
// A message is a list of frames: any routing frames, a delimiter, a signature,
// and then its header, its parent's header, its metadata and its content, each a
// JSON object. The signature is an HMAC of those four.
package wire

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"slices"
	"sync"
	"time"
)

// Version is the version of the protocol.
const Version = "5.3"

const (
	delimiter = "<IDS|MSG>"
	// remembered is how many signatures are kept, to refuse a message sent twice.
	remembered = 1 << 16
)

var hashes = map[string]func() hash.Hash{"hmac-sha256": sha256.New, "hmac-sha384": sha512.New384, "hmac-sha512": sha512.New}

// Header names a message.
type Header struct {
	ID       string `json:"msg_id"`
	Type     string `json:"msg_type"`
	Session  string `json:"session"`
	Username string `json:"username"`
	Date     string `json:"date"`
	Version  string `json:"version"`
}

// Message is a message whose signature has been verified.
type Message struct {
	Routing [][]byte
	Header  Header
	Parent  json.RawMessage
	Content json.RawMessage

	rawHeader json.RawMessage // a reply repeats it exactly, unknown fields too
}

// Codec signs and verifies messages. It is safe for concurrent use.
type Codec struct {
	key     []byte
	hash    func() hash.Hash
	session string

	mu         sync.Mutex
	seen, aged map[string]bool
}

// NewCodec returns the codec for a connection. An empty key turns signing off,
// as the protocol says.
func NewCodec(c Connection) *Codec {
	return &Codec{key: []byte(*c.Key), hash: hashes[c.Scheme], session: newID(), seen: map[string]bool{}}
}

func newID() string {
	var b [16]byte
	rand.Read(b[:])
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

func (c *Codec) sign(parts [][]byte) []byte {
	if len(c.key) == 0 {
		return nil
	}
	mac := hmac.New(c.hash, c.key)
	for _, part := range parts {
		mac.Write(part)
	}
	return hex.AppendEncode(nil, mac.Sum(nil))
}

// fresh reports whether a signature is seen for the first time.
func (c *Codec) fresh(signature string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.seen[signature] || c.aged[signature] {
		return false
	}
	if len(c.seen) == remembered {
		c.seen, c.aged = map[string]bool{}, c.seen
	}
	c.seen[signature] = true
	return true
}

// Decode verifies and parses a message. Nothing in it is read before its signature is.
func (c *Codec) Decode(frames [][]byte) (*Message, error) {
	at := slices.IndexFunc(frames, func(frame []byte) bool { return string(frame) == delimiter })
	if at < 0 || len(frames) < at+6 {
		return nil, errors.New("it lacks the delimiter or one of the five frames after it")
	}
	signature, parts := frames[at+1], frames[at+2:at+6]
	if len(c.key) > 0 {
		if !hmac.Equal(signature, c.sign(parts)) {
			return nil, errors.New("its signature is wrong")
		}
		if !c.fresh(string(signature)) {
			return nil, errors.New("it repeats an earlier message")
		}
	}
	for i, name := range []string{"header", "parent header", "metadata", "content"} {
		if !json.Valid(parts[i]) || !bytes.HasPrefix(bytes.TrimSpace(parts[i]), []byte("{")) {
			return nil, fmt.Errorf("its %s is not a JSON object", name)
		}
	}
	m := &Message{Routing: frames[:at:at], rawHeader: parts[0], Parent: parts[1], Content: parts[3]}
	if err := json.Unmarshal(parts[0], &m.Header); err != nil || m.Header.Type == "" {
		return nil, errors.New("its header is malformed or has no msg_type")
	}
	return m, nil
}

// Encode returns the frames of a message caused by parent, which may be nil.
func (c *Codec) Encode(routing [][]byte, kind string, parent *Message, content any) ([][]byte, error) {
	header, err := json.Marshal(Header{
		ID: newID(), Type: kind, Session: c.session, Username: "kernel", Version: Version,
		Date: time.Now().UTC().Format("2006-01-02T15:04:05.000000Z"),
	})
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(content)
	if err != nil {
		return nil, err
	}
	parts := [][]byte{header, []byte("{}"), []byte("{}"), body}
	if parent != nil {
		parts[1] = parent.rawHeader
	}
	return slices.Concat(routing, [][]byte{[]byte(delimiter), c.sign(parts)}, parts), nil
}
