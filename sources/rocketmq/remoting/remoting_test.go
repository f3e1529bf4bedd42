package remoting_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"

	"mqtriage/sources/rocketmq/remoting"
)

var bodies = map[string]string{
	`{"a":{0:"x", -1 : [1.5,true,null,NaN]}}`:  `{"a":{"0":"x","-1":[1.5,true,null,null]}}`,
	`{{"topic":"}:\"","queueId":0}:{"max":1}}`: `{"{\"topic\":\"}:\\\"\",\"queueId\":0}":{"max":1}}`,
	` {"plain":[{},[]]} `:                      `{"plain":[{},[]]}`,
}

func TestBodiesBecomeJSON(t *testing.T) {
	for body, want := range bodies {
		if got, err := remoting.ToJSON([]byte(body)); string(got) != want {
			t.Errorf("%s gave %s, %v", body, got, err)
		}
	}
	for _, body := range []string{"", `{"a":`, `{"a":"b`, `{"a" 1}`, `{}x`, `{{{0:1}:1}:1}`, strings.Repeat("[", 100) +
		strings.Repeat("]", 100)} {
		if _, err := remoting.ToJSON([]byte(body)); err == nil {
			t.Errorf("%.20s was accepted", body)
		}
	}
}

func FuzzToJSON(f *testing.F) {
	for body := range bodies {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		out, err := remoting.ToJSON(body)
		if len(out) > 8*len(body)+8 {
			t.Errorf("%d bytes grew to %d", len(body), len(out))
		}
		var before, after any
		if json.Unmarshal(body, &before) == nil &&
			bytes.Count(body, []byte("["))+bytes.Count(body, []byte("{")) < remoting.NestingLimit {
			if err != nil || json.Unmarshal(out, &after) != nil || !reflect.DeepEqual(before, after) {
				t.Errorf("real JSON %s became %s, %v", body, out, err)
			}
		}
	})
}

func TestFramesFromOtherServersAreRefusedAtOnce(t *testing.T) {
	for input, want := range map[string]string{
		"HTTP/1.1 400 Bad Request":         "not RocketMQ's",
		"\x7f\x00\x00\x00\x00\x00\x00\x02": "over the limit of 64 MB",
		"\x00\x00\x00\x01\x00\x00\x00\x02": "not RocketMQ's",
		"\x00\x10\x00\x00\x00\x00\x00\x02": io.ErrUnexpectedEOF.Error(),
	} {
		if _, err := remoting.ReadFrame(strings.NewReader(input)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", input, err)
		}
	}
}

func FuzzReadFrame(f *testing.F) {
	var seed bytes.Buffer
	_ = (&remoting.Frame{Code: 206, Remark: "x", Fields: map[string]string{"a": "b"}, Body: []byte("{}")}).Write(&seed)
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, input []byte) {
		frame, err := remoting.ReadFrame(bytes.NewReader(input))
		if err != nil {
			return
		}
		var written bytes.Buffer
		failure := frame.Write(&written)
		if again, err := remoting.ReadFrame(&written); errors.Join(failure, err) != nil || again.Code != frame.Code ||
			!bytes.Equal(again.Body, frame.Body) {
			t.Errorf("%+v came back as %+v, %v", frame, again, err)
		}
	})
}
