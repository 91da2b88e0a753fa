package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"extauthz/test/rig"
)

// browser is a tab in real Chromium.
type browser struct {
	*rig.Rig
	tab context.Context
}

func newBrowser(r *rig.Rig) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(r.OptionalTool("chromium")), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0)) // as root it refuses to start otherwise
	bounded, cancel := context.WithTimeout(context.Background(), 5*rig.Patience)
	r.Cleanup(cancel)
	chromium, closeChromium := chromedp.NewExecAllocator(bounded, options...)
	r.Cleanup(closeChromium)
	tab, closeTab := chromedp.NewContext(chromium)
	r.Cleanup(closeTab)
	return browser{r, tab}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	b.Must(chromedp.Do(b.tab, steps...))
}

func (b browser) evaluate(script string) string {
	b.Helper()
	text, err := chromedp.Run(b.tab, chromedp.Evaluate[string]("String("+script+")"))
	b.Must(err)
	return text
}

// shows waits until the element with that id has each text.
func (b browser) shows(id string, texts ...string) {
	b.Helper()
	for _, text := range texts {
		b.Await(fmt.Sprintf("#%s to show %q", id, text), func() bool {
			return strings.Contains(strings.Join(strings.Fields(b.evaluate("document.getElementById('"+id+"').innerText")), " "), text)
		})
	}
}

func (b browser) fill(id, text string) {
	b.evaluate("document.getElementById('" + id + "').value = ''")
	b.do(chromedp.SendKeys("#"+id, text))
}

// photograph saves the page in the directory that SCREENSHOTS names, if any.
func (b browser) photograph(name string) {
	if dir := os.Getenv("SCREENSHOTS"); dir != "" {
		png, err := chromedp.Run(b.tab, chromedp.FullScreenshot(100))
		b.Must(err)
		b.Must(os.WriteFile(filepath.Join(dir, name+".png"), png, 0o600))
	}
}

func TestTheStatusPage(t *testing.T) {
	r := parallel(t)
	redis, token, path := r.Redis(), rand.Text(), r.File("policy.yaml", operated)
	limiter := r.Extauthz("--policy", path, "--store", redis.URL, "--admin-token", token)
	envoy := r.Envoy(limiter.Addr)
	const markup = `<img src=x onerror="document.title='hacked'">`
	statuses(r, envoy.User("alice"), get, "/upload", ok, ok, tooMany, tooMany, tooMany)
	passes(r, envoy.User(markup+strings.Repeat("long", 30)), "/", 4, 5)

	b := newBrowser(r)
	b.do(chromedp.EmulateViewport(1280, 800), chromedp.Navigate("http://"+limiter.AdminAddr))
	b.shows("alerts", "Sign in")
	b.fill("token", token+"\n")

	b.shows("scopes", "upload 2 allowed 3 refused", "Most refused user=alice 3", "user="+markup)
	b.shows("stores", "default store is up")
	b.shows("policy", "api 5/hour user by default window pro: 9/day")
	equal(r, "refusals are drawn", b.evaluate(`[...document.querySelectorAll('rect.refused')].some(bar => bar.getBoundingClientRect().height > 10)`), "true")
	equal(r, "images made of a name", b.evaluate(`document.images.length + document.title`), "0extauthz")

	b.evaluate(`document.querySelector('button[title="user=alice"]').click()`)
	b.shows("usage", "upload user=alice 2/hour 2 0 refused for", "contact, which needs org")
	b.photograph("wide")
	b.do(chromedp.Click("#reset"))
	b.shows("outcome", "Reset the counts of user=alice in upload")
	passes(r, envoy.User("alice"), "/upload", 1, 2)

	b.fill("rate", "5/mo\n")
	b.shows("outcome", "could mean more than one unit")
	b.fill("rate", "7/min\n")
	b.shows("overrides", "user=alice every scope 7/min")
	passes(r, envoy.User("alice"), "/upload", 6, 7)
	b.do(chromedp.Click("#block"))
	b.shows("usage", "blocked")
	refused(r, envoy.User("alice"), "/", 0)
	b.shows("overrides", "0/s")
	b.do(chromedp.Click("#overrides td:last-child button"))
	b.shows("overrides", "None is set")

	r.Must(os.WriteFile(path, policyAt("5/mo"), 0o600))
	redis.Kill()
	b.shows("alerts", "the last good one stays", "Line 2", "is down")
	b.do(chromedp.EmulateViewport(375, 700))
	b.photograph("narrow")
	equal(r, "the page scrolls sideways", b.evaluate("document.documentElement.scrollWidth > innerWidth"), "false")
	equal(r, "outside requests", b.evaluate("performance.getEntriesByType('resource').filter(e => !e.name.startsWith(origin)).length"), "0")
}
