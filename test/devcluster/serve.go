//go:build cluster

package devcluster

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"

	"github.com/driftsafe/driftsafe/test/scenario"
)

// listenVariable makes this program open a socket at that address, hand it to its parent, and exit. A socket stays in
// the network where it was opened, so the parent can then serve pods from outside the node.
const listenVariable = "DRIFTSAFE_TEST_LISTEN"

func init() {
	if address := os.Getenv(listenVariable); address != "" {
		if err := handOver(address); err != nil {
			log.Fatal(err)
		}
		os.Exit(0)
	}
}

func handOver(address string) error {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(address)})
	if err != nil {
		return err
	}
	file, err := listener.File()
	if err != nil {
		return err
	}
	const parent = 3 // the first of ExtraFiles
	return errors.Join(syscall.Sendmsg(parent, []byte{0}, syscall.UnixRights(int(file.Fd())), nil, 0), file.Close())
}

func listenOnNode(ctx context.Context) (net.Listener, error) {
	address, addressErr := Run(ctx, Script, "address")
	self, selfErr := os.Executable()
	pair, pairErr := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_DGRAM|syscall.SOCK_CLOEXEC, 0)
	if err := errors.Join(addressErr, selfErr, pairErr); err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "ours"), os.NewFile(uintptr(pair[1]), "theirs")
	defer ours.Close()
	defer theirs.Close()
	child := command(ctx, Script, "exec", self)
	child.Env, child.ExtraFiles = append(child.Env, listenVariable+"="+strings.TrimSpace(address)), []*os.File{theirs}
	if out, err := child.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("listening on the node: %w: %s", err, out)
	}
	control := make([]byte, syscall.CmsgSpace(4))
	if _, _, _, _, err := syscall.Recvmsg(pair[0], make([]byte, 1), control, syscall.MSG_CMSG_CLOEXEC); err != nil {
		return nil, err
	}
	messages, err := syscall.ParseSocketControlMessage(control)
	if err != nil {
		return nil, err
	}
	descriptors, err := syscall.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(descriptors[0]), "listener")
	defer file.Close()
	return net.FileListener(file)
}

// Serve serves a handler until the test ends. It returns one URL for pods, and one for this process.
func Serve(tb scenario.TB, handler http.Handler) (forPods, forTest string) {
	tb.Helper()
	listener, err := listenOnNode(context.Background())
	scenario.Must(tb, err)
	local := httptest.NewServer(handler)
	go func() { _ = local.Config.Serve(listener) }() // It ends with ErrServerClosed.
	tb.Cleanup(func() { scenario.Must(tb, local.Config.Close()) })
	return "http://" + listener.Addr().String(), local.URL
}
