package e2e

import (
	"bytes"
	"os"
	"strings"
	"syscall"
	"testing"

	"mqtriage/sources"
	"mqtriage/sources/demo"
)

const healthyRecording = "../sources/recording/testdata/rabbitmq-healthy.mqrec"

func TestACutRecordingIsNotJudged(t *testing.T) {
	whole := must(os.ReadFile(healthyRecording))
	cut := write(t, t.TempDir()+"/cut.mqrec", string(whole[:len(whole)/2]))
	run("check", healthyRecording, "--topic", "audit.500").says(t, 0, "OK")
	run("check", cut, "--topic", "audit.500").says(t, 3, "UNKNOWN", "cut short")
}

func TestExpectationsInTheConfig(t *testing.T) {
	with := func(config string, args ...string) result {
		path := write(t, t.TempDir()+"/config.toml", config)
		return run(append([]string{"check", healthyRecording, "--config", path}, args...)...)
	}
	with("", "--topic", "legacy.poll").says(t, 1, "nobody consumes shop/legacy.poll")
	for _, config := range []string{"[[expect]]\nparked = true", "[[ignore]]"} {
		quiet := with(config+"\nqueue = 'legacy.poll'", "--topic", "legacy.poll").says(t, 0, "OK")
		if strings.Contains(quiet.out, "matches no queue") {
			t.Error(quiet.out)
		}
	}
	with("[[expect]]\nqueue = 'legcy'\nlossy = true").says(t, 2,
		`[[expect]] queue = "legcy" in the config matches no queue`)
	with("[[expect]]\nqueue = 'q'\nack_within = '10'").says(t, 3, "line 3", "length of time")
	with("[[expect]]\nqueue = 'q'").says(t, 3, "needs ack_within, parked or lossy")
}

func TestBatchedAcksOnARealBrokerAreNoWarning(t *testing.T) {
	run("check", healthyRecording, "--topic", "warehouse.30s").says(t, 0, "OK")
	run("check", healthyRecording, "--topic", "reminders").says(t, 2, "holds 4 of reminders")
}

func TestAnInterruptedCheckIsNotJudged(t *testing.T) {
	broker, path := must(demo.Start(sources.RabbitMQ)), t.TempDir()+"/r.mqrec"
	defer broker.Close()
	var out bytes.Buffer
	cmd := command("check", broker.URL, "--for", "8h", "--topic", "audit", "--record", path)
	cmd.Stdout = &out
	check(t, cmd.Start())
	eventually(t, func() bool { return run("list", path).code == 0 }, func() string { return "nothing was recorded" })
	check(t, cmd.Process.Signal(syscall.SIGTERM))
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 3 || !strings.Contains(out.String(), "was interrupted after") {
		t.Errorf("exit %d: %s", cmd.ProcessState.ExitCode(), &out)
	}
}
