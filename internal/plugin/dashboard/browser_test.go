//go:build browser

package dashboard_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/plugin/dashboard"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	"github.com/driftsafe/driftsafe/test/fakecloud/faketest"
	"github.com/driftsafe/driftsafe/test/scenario"
	"github.com/driftsafe/driftsafe/test/testenv"
)

const markup = `<img src=x onerror=alert(1)>`

// fleet is a namespace with a workspace of each health.
type fleet struct {
	*scenario.Scenario
	cloud           *fakecloud.Client
	gate            fakecloud.Gate
	database, vault *scenario.Workspace
}

func (f fleet) objects(settings string, names ...string) scenario.Edit {
	module := faketest.Header(f.cloud)
	for _, name := range names {
		module += fmt.Sprintf("resource \"fake_object\" %q {\nname = %[1]q\n%s\n}\n", name, settings)
	}
	return scenario.Module(module)
}

func newFleet(t *testing.T) fleet {
	env := testenv.Shared(t)
	f := fleet{Scenario: env.New(t), cloud: faketest.Start(t)}
	f.Namespace = "shop"
	env.Kubectl(t, "create", "namespace", f.Namespace)
	var err error
	f.gate, err = f.cloud.Block(f.Ctx, fakecloud.Create, "pool_c", fakecloud.Before)
	scenario.Must(t, err)
	scenario.Must(t, f.cloud.Inject(f.Ctx, fakecloud.Fault{Kind: fakecloud.Vanish, Name: "policy", Times: 1}))

	network := f.Apply("network", f.objects("", "vpc", "subnet_a", "subnet_b", "gateway"))
	f.database = f.Apply("database", f.objects(`zone = "eu-west-1a"`, "primary"), scenario.DependsOn(network))
	f.vault = f.Apply("vault", f.objects("", "policy", "mount"))
	healed := f.Apply("ingress", scenario.Module(faketest.Header(f.cloud)+faketest.NameBecameLink), scenario.DependsOn(network))
	dns := f.Apply("dns", f.objects(`value = "300"`, "record"))
	f.Apply("cluster", f.objects("", "pool_a", "pool_b", "pool_c"), scenario.DependsOn(network))
	legacy := f.Apply("legacy-queue", f.objects("", "queue"))
	for _, w := range []*scenario.Workspace{f.database, healed, dns, legacy} {
		w.WaitReady()
	}
	legacy.Update(scenario.Suspend(true))
	f.database.Update(f.objects(`zone = "eu-west-1b"`, "primary", "replica"))
	records, err := f.cloud.Objects(f.Ctx, "record")
	scenario.Must(t, err)
	records[0].Value = markup
	_, err = f.cloud.Put(f.Ctx, records[0])
	scenario.Must(t, err)
	dns.Check()
	f.database.WaitPlan()
	f.Apply("checkout", f.objects("", "api"), scenario.DependsOn(f.database)).WaitReason(v1alpha1.ReasonWaitingForDependency)
	f.vault.WaitStalled("ResourceVanished")
	return f
}

func TestOperatingAFleetInABrowser(t *testing.T) {
	f := newFleet(t)
	address := serve(t, f.Config, dashboard.Session{User: "admin", Context: "staging"})
	base, _, _ := strings.Cut(address, "#")
	p := newPage(t)
	open := func(name string) {
		p.until(`location.hash = "#/shop/` + name + `"`)
		p.sees("h1", name)
	}

	p.do(chromedp.Navigate(base))
	p.sees("#problem", "Open the whole address")
	p.do(chromedp.Navigate("about:blank"), chromedp.Navigate(address))
	p.until(`[...document.querySelectorAll("tbody a")].map((a) => a.text).join(" ") === "vault database dns checkout cluster legacy-queue ingress network"`)
	p.until(`!location.href.includes("token")`)
	p.picture("dashboard")
	p.click(".tile", "Drifted")
	p.until(`document.querySelectorAll("tbody tr").length === 1`)
	p.click(".tile", "Drifted")

	// By keyboard alone. chromedp types the slash although the page has handled it.
	p.do(chromedp.KeyEvent("/" + kb.Backspace + "awaitingapp" + kb.ArrowDown + kb.Enter))
	p.sees("h1", "database")
	p.sees(".diff .replace", `resource "fake_object" "primary"`)
	p.sees(".graph", "checkout")
	p.picture("workspace")
	p.click("button", "Review and approve")
	p.sees("dialog", "Destroys 1 object")
	p.picture("approve")

	// An approval is for the plan that was shown.
	shown := f.database.WaitPlan().ID
	f.database.Update(f.objects(`zone = "eu-west-1c"`, "primary"))
	f.database.WaitPlan(shown)
	p.click("dialog button", "Approve")
	p.sees("#toast", "not the plan that waits")
	p.click("button", "Review and approve")
	p.click("dialog button", "Approve")
	f.database.WaitReady()
	p.sees(".title .badge", "Ready")
	p.click("button", "Suspend")
	p.click("button", "Resume")
	p.sees(".title .badge", "Ready")

	open("dns")
	p.sees(".slot-drift", "fake_object.record")
	p.sees(".diff", markup)
	p.until(`!document.querySelector("main img")`)

	open("cluster")
	p.sees(".progress", "2 of 3 resources")
	p.click("summary", "Applying")
	p.sees(".log", "pool_a: Creation complete")
	p.picture("applying")
	scenario.Must(t, f.gate.Release(f.Ctx))
	p.sees(".log", "Apply complete!")

	p.click("#theme", "")
	open("ingress")
	p.click("summary", "2 attempts")
	p.sees(".log", "Apply complete!")
	p.picture("recovered-dark")

	p.do(chromedp.EmulateViewport(375, 740))
	open("vault")
	p.sees(".slot-findings", "ResourceVanished")
	p.fitsItsWidth()
	p.picture("phone-workspace-dark")
	f.vault.RunAfter(func() { p.click("button", "Retry") })

	p.click("#theme", "")
	p.click(".brand", "")
	p.sees("tbody", "legacy-queue")
	p.fitsItsWidth()
	p.picture("phone")
	f.Workspace("legacy-queue").Delete()
	p.until("!" + find("tbody", "legacy-queue"))
}
