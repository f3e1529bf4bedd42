package sources_test

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"mqtriage/ui/cli"
)

func TestSourceURLsAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]string{
		"rabbitmq://mq":                                      "rabbitmq http://mq:15672 : map[]",
		" RabbitMQ+HTTPS://u:p@mq/pre/fix/api/ ":             "rabbitmq https://mq:15671/pre/fix u:p map[]",
		"rabbitmq://u:p@ss/w#r?d%@mq:1?vhost=%2F":            "rabbitmq http://mq:1 u:p@ss/w#r?d% map[vhost:[/]]",
		"rabbitmq://me%40corp:p%40ss@[::1]:1":                "rabbitmq http://[::1]:1 me@corp:p@ss map[]",
		"rabbitmq://u:a#/b@mq":                               "rabbitmq http://mq:15672 u:a#/b map[]",
		"rabbitmq://mq?prometheus=http://a:1&prometheus=b:2": "rabbitmq http://mq:15672 : map[prometheus:[http://a:1 b:2]]",
		"emqx://k:s@::1":                                     "emqx http://[::1]:18083 k:s map[]",
		"emqx://k@h?mqtt=wss://u:p@w@m:1/mqtt":               "emqx http://h:18083 k: map[mqtt:[wss://u:p@w@m:1/mqtt]]",
		"http://mq:15672/#/queues/%2F/jobs":                  " http://mq:15672 : map[]",
		"https://u:p@mq/rabbit/#/nodes/rabbit@mq-1":          " https://mq:443/rabbit u:p map[]",
		"http://iot:18083/?lang=en#/clients?page=2":          " http://iot:18083 : map[]",
		"http://u:p@host/index.html#/nodes/rabbit@other":     " http://host:80 u:p map[]",
		"http://u:p@w@host:1#/clients/dev@10.0.0.1:1883":     " http://host:1 u:p@w map[]",
		"http://u@host/api/nodes/rabbit@other":               " http://host:80 u: map[]",
		"http://host:1/#/nodes/rabbit@other":                 " http://host:1 : map[]",
		"http://u:p@host/?next=a@other":                      " http://host:80 u:p map[]",
		"rabbitmq://u:12/34@mq":                              "rabbitmq http://mq:15672 u:12/34 map[]",
		"https://k:s@x.example:8443/api/v5":                  " https://x.example:8443 k:s map[]",
		"rocketmq://AK:SK@ns1, ns2:1;[::1]":                  "rocketmq http://ns1:9876 AK:SK map[] [ns2:1 [::1]:9876]",
	} {
		target, err := cli.Adapters.ParseTarget(text)
		if err != nil {
			t.Errorf("%s: %v", text, err)
			continue
		}
		if got := strings.TrimSuffix(fmt.Sprintf("%s %s %s:%s %v %v", target.Kind, target.Base(), target.User,
			target.Password, target.Query, target.Hosts[1:]), " []"); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestBadSourceURLsNameTheCauseAndNotThePassword(t *testing.T) {
	for text, want := range map[string]string{
		"amqp://u:hunter2@mq:5672/vhost":               "use rabbitmq://USER@mq:15672",
		"mqtts://u:hunter2@iot":                        "use emqx+https://KEY@iot:18084",
		"kafka://u:hunter2@k":                          "unknown scheme kafka://",
		"rabbitmq://u:hunter2":                         "credentials go before the host",
		"rabbitmq://u:hunter2@":                        "no host",
		"rabbitmq://a,b":                               "several hosts",
		"emqx://h?password=hunter2":                    "unknown option",
		"rocketmq://h?vhost=x":                         "unknown option",
		"http://u:hunter2@host/nodes/rabbit@other":     "either of two hosts",
		"http://u:hunter2@mq.example/x#rabbit@other:1": "either of two hosts",
		"http://host/nodes/rabbit@other":               "either of two hosts",
		"u:hunter2@h://x":                              "starts with",
	} {
		if _, err := cli.Adapters.ParseTarget(text); err == nil || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func FuzzParseTarget(f *testing.F) {
	for _, seed := range []string{"rabbitmq://u:p@h:1/x?vhost=a", "http://h/#/a@b", "rocketmq://[::1],b;c",
		"emqx://?mqtt=", "amqp://[fe80::1%25eth0]"} {
		f.Add(seed, "p@/#%")
	}
	f.Fuzz(func(t *testing.T, text, password string) {
		if target, err := cli.Adapters.ParseTarget(text); err == nil {
			if _, _, err := net.SplitHostPort(target.Hosts[0]); err != nil {
				t.Errorf("%q gave the host %q", text, target.Hosts[0])
			}
		}
		// Whatever follows the host, the password goes nowhere else.
		if target, err := cli.Adapters.ParseTarget("http://user:secret@host:1/" + text); err == nil &&
			target.Hosts[0] != "host:1" {
			t.Errorf("with the path %q the host is %q", text, target.Hosts[0])
		}
		// Whatever the password, all of it goes to the host after it, or to none.
		target, err := cli.Adapters.ParseTarget("emqx://user:x" + password + "@host")
		if whole := err == nil && target.User != "" && !strings.Contains(password, "@"); whole &&
			target.Hosts[0] != "host:18083" {
			t.Errorf("with the password %q the host is %q", password, target.Hosts[0])
		}
	})
}
