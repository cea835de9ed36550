package wire

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func testCodec(key string) *Codec { return NewCodec(Connection{Key: &key, Scheme: "hmac-sha256"}) }

// signed signs as the specification says, without the code under test.
func signed(key string, parts ...string) [][]byte {
	mac := hmac.New(sha256.New, []byte(key))
	frames := [][]byte{[]byte("route"), []byte("<IDS|MSG>"), nil}
	for _, part := range parts {
		mac.Write([]byte(part))
		frames = append(frames, []byte(part))
	}
	frames[2] = []byte(hex.EncodeToString(mac.Sum(nil)))
	return frames
}

const header = `{"msg_id":"1","msg_type":"kernel_info_request","extra":true}`

func TestDecode(t *testing.T) {
	codec := testCodec("key")
	for _, c := range []struct {
		frames [][]byte
		want   string
	}{
		{signed("key", header, "{}", "{}", "{}"), ""},
		{signed("key", header, "{}", "{}", "{}"), "repeats"},
		{signed("other", header, "{}", "{}", "{}"), "signature"},
		{signed("key", header, "{}", "{}"), "five frames"},
		{[][]byte{[]byte("hello")}, "delimiter"},
		{signed("key", header, "{}", "{}", "[]"), "content is not a JSON object"},
		{signed("key", "{", "{}", "{}", "{}"), "header is not a JSON object"},
		{signed("key", `{"msg_type":3}`, "{}", "{}", "{}"), "msg_type"},
	} {
		_, err := codec.Decode(c.frames)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.frames, err, c.want)
		}
	}
}

func TestReplyRepeatsItsParent(t *testing.T) {
	codec := testCodec("key")
	request, err := codec.Decode(signed("key", header, "{}", "{}", "{}"))
	if err != nil {
		t.Fatal(err)
	}
	got, err := codec.Encode(request.Routing, "kernel_info_reply", request, struct{}{})
	if err != nil {
		t.Fatal(err)
	}
	want := signed("key", string(got[3]), header, "{}", "{}")
	if !bytes.Equal(bytes.Join(got, []byte{0}), bytes.Join(want, []byte{0})) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestReadConnection(t *testing.T) {
	const good = `{"transport":"tcp","ip":"127.0.0.1","key":"k","signature_scheme":"hmac-sha256",
		"shell_port":1,"control_port":2,"iopub_port":3,"stdin_port":4,"hb_port":5}`
	for _, c := range []struct{ old, with, want string }{
		{"", "", ""},
		{"{", "", "not the JSON"},
		{"tcp", "udp", "transport"},
		{"127.0.0.1", "", "no ip"},
		{`"key":"k",`, "", "no key"},
		{"hmac-sha256", "hmac-md5", "signature_scheme"},
		{":5}", ":4}", "hb_port is 4"},
		{`"shell_port":1,`, "", "shell_port is 0"},
	} {
		path := filepath.Join(t.TempDir(), "kernel.json")
		if err := os.WriteFile(path, []byte(strings.Replace(good, c.old, c.with, 1)), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := ReadConnection(path)
		if (err == nil) != (c.want == "") || err != nil && (!strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), path)) {
			t.Errorf("with %q for %q: got %v, want %q", c.with, c.old, err, c.want)
		}
	}
}

// FuzzDecode checks that a message is accepted only if it is signed, and that any such can be answered.
func FuzzDecode(f *testing.F) {
	f.Add(header, "{}", "{}", `{"code":"1"}`, "")
	f.Add("{", "null", "[]", "", "00")
	f.Fuzz(func(t *testing.T, header, parent, metadata, content, signature string) {
		codec, frames := testCodec("key"), signed("key", header, parent, metadata, content)
		forged := signature != "" && signature != string(frames[2])
		if forged {
			frames[2] = []byte(signature)
		}
		m, err := codec.Decode(frames)
		if err != nil {
			return
		}
		if forged {
			t.Fatal("accepted a wrong signature")
		}
		reply, err := codec.Encode(m.Routing, "reply", m, m.Content)
		if err == nil {
			_, err = codec.Decode(reply)
		}
		if err != nil {
			t.Fatal(err)
		}
	})
}
