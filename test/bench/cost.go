//go:build cluster

package main

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	dev "github.com/driftsafe/driftsafe/test/devcluster"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

// idle starts a new manager, since one that has worked keeps memory for a while.
func idle(b *bench) {
	b.stopManager()
	b.startManager()
	b.create("app", sc.Files(tenIDs))
	b.quiet()
	atMost("The idle manager's memory", b.memory(b.manager(), "VmRSS"), 60, "MiB")
	note("  of that, not mapped from its binary", "%.1f MiB", b.memory(b.manager(), "RssAnon"))
}

func (b *bench) scaleManager(replicas string) {
	dev.Do(b.Scenario, dev.Kubectl, "scale", "deployment/driftsafe", "--namespace", dev.Namespace, "--replicas", replicas)
}

func (b *bench) stopManager() {
	pod := b.manager()
	b.T.Cleanup(func() { b.scaleManager("1") })
	b.scaleManager("0")
	dev.Do(b.Scenario, dev.Kubectl, "wait", "--for", "delete", "pod/"+pod.Name, "--namespace", dev.Namespace, "--timeout", "3m")
}

func (b *bench) startManager() {
	b.scaleManager("1")
	b.manager()
}

var writeCount = regexp.MustCompile(`(?m)^apiserver_request_total\{.* ?resource="(secrets|terraformworkspaces|workspaceruns)".*verb="(?:POST|PUT|PATCH|APPLY|DELETE)".*\} (\S+)$`)

// apiWrites returns the API server's own count of the writes to each kind that driftsafe keeps its data in.
func (b *bench) apiWrites() map[string]int {
	counts := map[string]int{}
	for _, match := range writeCount.FindAllStringSubmatch(dev.Do(b.Scenario, dev.Kubectl, "get", "--raw", "/metrics"), -1) {
		n, err := strconv.ParseFloat(match[2], 64)
		b.must(err)
		counts[match[1]] += int(n)
	}
	return counts
}

// storedBytes returns the size of the namespace's Secrets' data, and of its runs as JSON.
func (b *bench) storedBytes() (n int) {
	var secrets corev1.SecretList
	var runs api.WorkspaceRunList
	b.List(&secrets)
	b.List(&runs)
	for _, secret := range secrets.Items {
		for _, data := range secret.Data {
			n += len(data)
		}
	}
	for _, run := range runs.Items {
		data, err := json.Marshal(run)
		b.must(err)
		n += len(data)
	}
	return n
}

func writes(b *bench) {
	count := func(title string, act func()) {
		before, stored := b.apiWrites(), b.storedBytes()
		act()
		b.Transcript(b.Workspace("app").LastRun().Name)
		b.quiet()
		after := b.apiWrites()
		after["terraformworkspaces"]-- // the benchmark's own
		var parts []string
		for _, kind := range []string{"secrets", "terraformworkspaces", "workspaceruns"} {
			parts = append(parts, fmt.Sprint(after[kind]-before[kind], " ", kind))
		}
		note("API writes of "+title+" (Job and Events aside)", "%s; %+d bytes stored", strings.Join(parts, ", "), b.storedBytes()-stored)
	}
	count("a create", func() { b.create("app", sc.Files(tenIDs)) })
	count("a change", func() { b.sample("app", inSync, b.grow("app", 11)) })
	count("a check", func() { b.check("app") })
}
