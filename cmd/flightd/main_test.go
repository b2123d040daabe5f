package main

import (
	"os"
	"os/exec"
	"testing"

	"go.uber.org/goleak"
)

// asCommand, in the environment, makes the test binary act as flightd.
const asCommand = "FLIGHTD_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
		return
	}
	goleak.VerifyTestMain(m)
}

// command returns a flightd process that is killed when the test ends.
func command(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = append(os.Environ(), asCommand+"=1", "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	return cmd
}
