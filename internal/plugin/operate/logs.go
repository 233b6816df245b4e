package operate

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

var anyHeader = regexp.MustCompile(`^` + regexp.QuoteMeta(protocol.LogHeader("")) + `[a-z0-9.-]+-[a-z0-9]+$`)

// Log passes each line of a run's log to emit. The log of an unfinished run comes from its pod, and with follow it
// continues until the run ends. The log of a finished run comes from its transcript, or from its pod if the runner
// stored none.
func (c *Client) Log(ctx context.Context, run *v1alpha1.WorkspaceRun, follow bool, emit func(line string)) error {
	log := &runLog{client: c, run: run, emit: emit}
	switch {
	case run.Finished():
		err := log.fromTranscript(ctx)
		if err != nil && log.fromPod(ctx) == nil {
			return nil
		}
		return err
	case follow:
		return log.follow(ctx)
	case run.Status.PodName == "":
		return fmt.Errorf("run %s has no pod yet; wait for it with -f", run.Name)
	}
	return log.fromPod(ctx)
}

// runLog reads one run's log. It may read the log from its start several times, and still emits each line only once.
type runLog struct {
	client  *Client
	run     *v1alpha1.WorkspaceRun
	emit    func(string)
	emitted int
}

func (l *runLog) follow(ctx context.Context) error {
	// A warm pod's log does not end with the run, so the run's end has to stop the stream.
	whileRunning, stopStreaming := context.WithCancel(ctx)
	defer stopStreaming()
	var last *v1alpha1.WorkspaceRun
	var waitErr error
	ended := make(chan struct{})
	go func(run *v1alpha1.WorkspaceRun) {
		defer close(ended)
		defer stopStreaming()
		last, waitErr = l.client.awaitRun(ctx, run, func(string) {})
	}(l.run)

	// Streaming fails until the container runs, and may break later. Any lines that it misses are read below.
	_ = poll(whileRunning, func() (bool, error) {
		if run, err := l.client.Run(whileRunning, l.run.Namespace, l.run.Name); err == nil && run.Status.PodName != "" {
			l.run = run
			_ = l.stream(whileRunning, true)
		}
		return false, nil
	})
	<-ended
	if waitErr != nil {
		return waitErr
	}
	l.run = last
	// Read both, because either can be incomplete. The transcript may lack the middle of a long log. The pod may be
	// gone, or may not have printed its last line yet.
	if podErr, transcriptErr := l.fromPod(ctx), l.fromTranscript(ctx); podErr != nil && transcriptErr != nil {
		return transcriptErr
	}
	return nil
}

func (l *runLog) fromPod(ctx context.Context) error {
	if l.run.Status.PodName == "" {
		return fmt.Errorf("run %s had no pod", l.run.Name)
	}
	return l.stream(ctx, false)
}

func (l *runLog) stream(ctx context.Context, follow bool) error {
	options := &corev1.PodLogOptions{Container: protocol.Container, Follow: follow}
	body, err := l.client.core.Pods(l.run.Namespace).GetLogs(l.run.Status.PodName, options).Stream(ctx)
	if err != nil {
		return err
	}
	defer body.Close()
	return l.read(body)
}

func (l *runLog) fromTranscript(ctx context.Context) error {
	transcript, err := l.client.transcript(ctx, l.run)
	if err != nil {
		return err
	}
	header := protocol.LogHeader(l.run.Name) + "\n"
	// The runner prints how the run ended only after it has sent its log.
	ending := l.run.Status.Message + "\n"
	return l.read(strings.NewReader(header + strings.TrimSuffix(strings.TrimPrefix(transcript.Log, header), ending) + ending))
}

// read emits the lines that were not emitted yet. A warm pod's log has several runs, so it reads only from this run's
// header to the next header.
func (l *runLog) read(r io.Reader) error {
	header, seen := protocol.LogHeader(l.run.Name), 0
	lines := bufio.NewReader(r)
	for {
		line, err := lines.ReadString('\n')
		if err != nil && (line == "" || !errors.Is(err, io.EOF)) {
			if !errors.Is(err, io.EOF) {
				return err
			}
			break
		}
		line = strings.TrimRight(line, "\r\n")
		if seen == 0 && line != header {
			continue
		}
		if seen > 0 && anyHeader.MatchString(line) {
			break
		}
		seen++
		if seen > l.emitted {
			l.emitted = seen
			l.emit(line)
		}
	}
	if seen == 0 {
		return fmt.Errorf("the log of pod %s does not have the start of run %s", l.run.Status.PodName, l.run.Name)
	}
	return nil
}
