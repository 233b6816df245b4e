package cli_test

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/driftsafe/driftsafe/internal/plugin/cli"
	"github.com/driftsafe/driftsafe/test/scenario"
)

// terminal returns the two ends of a pseudo-terminal.
func terminal(t *testing.T) (screen, tty *os.File) {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	scenario.Must(t, err)
	fd := int(screen.Fd())
	scenario.Must(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	scenario.Must(t, unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 120}))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	scenario.Must(t, err)
	tty, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	scenario.Must(t, err)
	t.Cleanup(func() { _, _ = tty.Close(), screen.Close() })
	return screen, tty
}

func TestATerminalGetsColourUnlessNoColorIsSet(t *testing.T) {
	t.Setenv("TERM", "xterm")
	for noColor, want := range map[string]bool{"": true, "1": false} {
		t.Setenv("NO_COLOR", noColor)
		screen, tty := terminal(t)
		if code := cli.Run(t.Context(), []string{"explain"}, genericiooptions.IOStreams{In: strings.NewReader(vanishedLog), Out: tty, ErrOut: tty}); code != 0 {
			t.Fatalf("exit code %d", code)
		}
		line, err := bufio.NewReader(screen).ReadString('\n')
		if err != nil || !strings.Contains(line, "ResourceVanished") || strings.Contains(line, "\x1b[") != want {
			t.Errorf("with NO_COLOR=%q, the first line is %q: %v", noColor, line, err)
		}
	}
}
