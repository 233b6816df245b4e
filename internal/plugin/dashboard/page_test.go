//go:build browser

package dashboard_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/driftsafe/driftsafe/test/scenario"
	"github.com/driftsafe/driftsafe/test/testenv"
)

var screenshots = flag.String("screenshots", "", "a folder for a picture of each view")

func TestMain(m *testing.M) { testenv.Main(m) }

// page is a tab of Chromium, which can reach only loopback.
type page struct {
	tb  testing.TB
	ctx context.Context
}

func newPage(tb testing.TB) page {
	tb.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.NoSandbox, chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("font-render-hinting", "none"))
	ctx, closeBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	tb.Cleanup(closeBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	tb.Cleanup(closeTab)
	p := page{tb, ctx}
	scenario.Must(tb, chromedp.Do(ctx, chromedp.EmulateViewport(1360, 860)))
	return p
}

func (p page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.tb.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, time.Minute)
	defer cancel()
	scenario.Must(p.tb, chromedp.Do(ctx, steps...))
}

// until waits for an expression in JavaScript to hold.
func (p page) until(expression string) {
	p.tb.Helper()
	_, err := chromedp.Run(p.ctx, chromedp.Poll[bool]("Boolean("+expression+")",
		chromedp.WithPollingInterval(20*time.Millisecond), chromedp.WithPollingTimeout(time.Minute)))
	if err != nil {
		text, _ := chromedp.Run(p.ctx, chromedp.Evaluate[string]("document.body.innerText")) // only to explain the failure
		p.tb.Fatalf("waiting for %s: %v. The page says:\n%s", expression, err, text)
	}
}

func find(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%s)].find((node) => node.textContent.includes(%s))", strconv.Quote(selector), strconv.Quote(text))
}

func (p page) sees(selector, text string) {
	p.tb.Helper()
	p.until(find(selector, text))
}

func (p page) click(selector, text string) {
	p.tb.Helper()
	p.until("((node) => { node?.click(); return node; })(" + find(selector, text) + ")")
}

func (p page) fitsItsWidth() {
	p.tb.Helper()
	p.until("document.documentElement.scrollWidth <= innerWidth")
}

func (p page) picture(name string) {
	p.tb.Helper()
	if *screenshots == "" {
		return
	}
	png, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
	scenario.Must(p.tb, err)
	scenario.Must(p.tb, os.WriteFile(filepath.Join(*screenshots, name+".png"), png, 0o644))
}
