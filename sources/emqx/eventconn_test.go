package emqx

import (
	"bufio"
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func split(stream []byte) (passed []byte, events []string) {
	conn := &eventConn{
		in:      bufio.NewReaderSize(iotest.HalfReader(bytes.NewReader(stream)), 256),
		receive: func(payload []byte) { events = append(events, string(payload)) },
	}
	passed, _ = io.ReadAll(conn)
	return passed, events
}

func TestOnlyPlainMessagesAreTakenFromTheStream(t *testing.T) {
	const pong, retained, short = "\xd0\x00", "\x31\x04\x00\x01tr", "\x30\x04\x00\x01ta"
	long, tooLong := "\x30\x83\x01\x00\x01t"+strings.Repeat("b", 128), "\x30\x83\x02\x00\x01t"+strings.Repeat("c", 256)
	passed, events := split([]byte(short + pong + long + retained + tooLong + short))
	if string(passed) != pong+retained+tooLong || strings.Join(events, " ") != "a "+long[6:]+" a" {
		t.Errorf("passed %q, took %q", passed, events)
	}
}

func FuzzEventConn(f *testing.F) {
	f.Add([]byte("\x30\x04\x00\x01ta\x30\x02\xff\xff\x30\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		if passed, events := split(stream); len(passed)+len(strings.Join(events, "")) > len(stream) ||
			len(events) == 0 && !bytes.HasPrefix(stream, passed) {
			t.Errorf("%q became %q and %q", stream, passed, events)
		}
	})
}
