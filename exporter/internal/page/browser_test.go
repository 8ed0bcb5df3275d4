//go:build realkafka

package page

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/retaind/retaind/policy/report"
)

// toFilter takes its slash back: chromedp types a key even if the page has handled it.
const toFilter = "/" + kb.Backspace

// browse serves the page as a proxy would, under a path prefix.
func browse(t *testing.T, handler http.Handler) *browser {
	mux := http.NewServeMux()
	mux.Handle("/brokers/2/{$}", handler)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return openBrowser(t, server.URL+"/brokers/2/")
}

func TestBrowserOnALargeBroker(t *testing.T) {
	t.Parallel()
	b := browse(t, New(largeBroker(t)))
	b.want(`text("h1") === "etl loses data in topic-123-17 in 7h" && text("#tally-safe b") === "2000"`)
	b.want(`all("*").length < 2000 && performance.getEntriesByType("navigation")[0].decodedBodySize < 100000`)
	b.shoot("large", chromedp.FullScreenshot(100))
	b.do(chromedp.Click("#better"))
	b.waitFor(`text("#readers h2").includes("21–40 of 2002")`)

	// By keyboard alone: filter, then open a partition.
	b.do(chromedp.KeyEvent(toFilter + "group-199-7"))
	b.waitFor(`all("#readers tbody").length === 1 && location.search === "?q=group-199-7" && document.activeElement.id === "q"`)
	b.do(chromedp.Reload())
	b.waitFor(`all("#readers tbody").length === 1 && one("#q").value === "group-199-7" && text("#verdict strong") === "At risk"`)
	for tabs := 0; !evaluate[bool](b, `document.activeElement.matches("#readers a")`); tabs++ {
		if b.do(chromedp.KeyEvent(kb.Tab)); tabs > 30 {
			t.Fatal("the Tab key does not reach the reader")
		}
	}
	b.do(chromedp.KeyEvent(kb.Enter))
	b.waitFor(`text("#partition h2").includes("topic-199 / partition 0")`)
	b.want(`all(".segment").length === 12 && all(".lane").length === 1 && all("#partitions a").length === 20`)
	b.do(chromedp.Click("#partition-13"))
	b.waitFor(`text("#partitions [aria-current]") === "13" && location.search.includes("partition=13")`)
	b.wantToFitAPhone("large-partition")
}

// heldBroker holds as many of a partition's segments as its number says.
type heldBroker struct{ *broker }

func (b heldBroker) Explain(question report.Question) (report.Explanation, error) {
	explanation, err := b.broker.Explain(question)
	for i, partition := range explanation.Partitions {
		explanation.Partitions[i].BaselineStartOffset = logStart + int64(partition.Partition)*segmentOffsets
	}
	return explanation, err
}

func TestBrowserFitsTheEdgeAnywhere(t *testing.T) {
	t.Parallel()
	b := browse(t, New(heldBroker{newBroker(t, 1, segmentsPerLog, 1).look()}))
	// These put the edge on either side of each place where its labels change sides.
	for _, held := range []int{3, 4, 7, 8} {
		evaluate[string](b, fmt.Sprintf(`location.search = "?topic=topic-000&partition=%d"`, held))
		b.waitFor(fmt.Sprintf(`all(".segment.held").length === %d && text(".log").includes("%dMiB held")`, held, 16*held))
		b.wantToFitAPhone(fmt.Sprintf("held-%d", held))
	}
}

func TestBrowserWithHostileIDs(t *testing.T) {
	t.Parallel()
	b := browse(t, New(troubledBroker(t)))
	check := func(name, where string) {
		t.Helper()
		evaluate[bool](b, `document.querySelectorAll("details").forEach((details) => details.open = true), true`)
		for _, group := range []string{hostileGroups[0], hostileGroups[1], hostileGroups[2], hostileGroups[4], `"evil\u202egnillib\x00\n\xff"`} {
			b.want(fmt.Sprintf(`all(%q).some((e) => e.textContent === %q && e.children.length === 0)`, where+" bdi", group))
		}
		b.want(`!document.body.dataset.owned && !one("img, [onfocus]") && all("script").length === 1 && !document.body.innerText.includes("\u202e")`)
		b.shoot(name, chromedp.FullScreenshot(100))
		b.wantToFitAPhone(name)
	}
	check("hostile", "#readers")
	// These rows go, and come back by way of the script.
	b.do(chromedp.KeyEvent(toFilter + "etl"))
	b.waitFor(`all("#readers tbody").length === 1`)
	b.do(chromedp.KeyEvent(kb.Backspace + kb.Backspace + kb.Backspace + "-002"))
	b.waitFor(`all("#readers tbody").length === 8`)
	check("hostile-filtered", "#readers")
	b.do(chromedp.Click("#readers th a"))
	b.waitFor(`one("#partition")`)
	check("hostile-partition", ".lane")

	// Were any markup to get through, the policy would stop it.
	b.expected = "Content Security Policy"
	evaluate[bool](b, `document.addEventListener("securitypolicyviolation", () => window.refused = true),
		document.body.append(Object.assign(document.createElement("script"), {text: "document.body.dataset.owned = 1"})), true`)
	b.waitFor(`window.refused && !document.body.dataset.owned`)
}

func TestBrowserRefreshes(t *testing.T) {
	t.Parallel()
	source := troubledBroker(t)
	var down atomic.Bool
	page := New(source)
	b := browse(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if down.Load() {
			http.Error(w, "no upstream", http.StatusBadGateway)
			return
		}
		page.ServeHTTP(w, request)
	}))
	b.expected = "502"

	// The row under the viewer's eyes becomes the worst, and a notice above it goes.
	evaluate[bool](b, `window.row = document.querySelectorAll("#readers tbody")[1], row.querySelector("details").open = true,
		row.querySelector("a").focus(), row.scrollIntoView(), window.before = row.getBoundingClientRect().top, true`)
	source.change(func(status *report.Report) {
		status.Readers = slices.DeleteFunc(slices.Clone(status.Readers), func(reader report.Reader) bool { return reader.Name == "retired" })
		status.Agent = &report.AgentHealth{Mode: "observe", IntervalSeconds: 1}
	})
	b.waitFor(`document.title.startsWith("At risk") && !one("#reload")`)
	b.want(`one("#readers tbody") === row && row.contains(document.activeElement) && row.querySelector("details").open`)
	b.want(`scrollY > 0 && Math.abs(row.getBoundingClientRect().top - before) < 2`)

	down.Store(true)
	b.waitFor(`!one("#outage").hidden && /cannot be reached.*502.*03:00:00Z/.test(text("#outage")) && document.title.startsWith("Unreachable")`)
	b.want(`one("#outage").getBoundingClientRect().top === 0`)
	b.shoot("unreachable", chromedp.CaptureScreenshot())
	source.change(goStale)
	down.Store(false)
	b.waitFor(`one("#outage").hidden && text("#verdict strong") === "Stale" && text("#tally-safe b") === "0"`)
	b.do(chromedp.Click("#pause"))
	b.waitFor(`text("#outage").startsWith("Paused") && text("#pause") === "Resume"`)
	b.shoot("stale", chromedp.CaptureScreenshot())
}

func TestBrowserKeepsItsPlaceThroughARestart(t *testing.T) {
	t.Parallel()
	source := troubledBroker(t)
	running, _ := source.Report()
	b := browse(t, New(source))
	const row, isInPlace = `all("#readers tbody")[2]`, `Math.abs(all("#readers tbody")[2].getBoundingClientRect().top - before) < 2`
	b.want(`(` + row + `.querySelector("details").open = true, ` + row + `.querySelector("summary").focus(), ` + row + `.scrollIntoView(),
		window.before = ` + row + `.getBoundingClientRect().top, scrollY > 500)`)
	const isAsItWas = isInPlace + ` && all("details[open]").length === 1 && document.activeElement === ` + row + `.querySelector("[open] summary")`

	source.change(func(status *report.Report) { *status = report.Report{} })
	b.waitFor(`text("#outage").includes("has restarted") && document.title.startsWith("Starting")`)
	b.want(isAsItWas)
	b.shoot("restarting", chromedp.CaptureScreenshot())

	silence := source.silence()
	source.change(func(status *report.Report) { *status = silence })
	b.waitFor(`one("#outage").hidden && !one("#readers tbody") && text("#holds").includes("Not known")`)
	b.shoot("silent", chromedp.FullScreenshot(100))
	source.change(func(status *report.Report) { *status = running })
	b.waitFor(`one("#readers tbody")`)
	b.want(isAsItWas)

	// A viewer who has gone elsewhere meanwhile is not brought back.
	source.change(func(status *report.Report) { *status = silence })
	b.waitFor(`!one("#readers tbody")`)
	b.do(chromedp.KeyEvent(toFilter))
	source.change(func(status *report.Report) { *status = running })
	b.waitFor(`one("#readers tbody")`)
	b.want(`document.activeElement.id === "q" && one("#q").getBoundingClientRect().top >= 0`)
}

func TestBrowserTheMorningAfter(t *testing.T) {
	t.Parallel()
	source := morningAfter(t)
	source.report.Incidents = []report.Incident{
		{Kind: report.IncidentSkip, Topic: "topic-003", Group: "audit", Severity: report.Warning, Since: epoch.Add(-5 * time.Hour), Message: "audit may have skipped 250 offsets"},
	}
	b := browse(t, New(source))
	const isOnTheFirstScreen = `one("#verdict.warn") && text("#recent li").includes("and 7 more partitions") && one("#recent li").getBoundingClientRect().bottom < innerHeight`
	b.want(isOnTheFirstScreen)
	b.do(chromedp.Click("#incidents summary"))
	b.want(`one("#incidents pre").checkVisibility() && text("#incidents pre").includes("--group audit")`)
	b.want(`all(".users tbody tr").length === 4 && text(".users").includes("+3.5GiB/h")`)
	b.shoot("morning", chromedp.FullScreenshot(100))
	b.wantToFitAPhone("morning")
	b.resize(phoneWidth, 740)
	b.want(`(scrollTo(0, 0), true) && ` + isOnTheFirstScreen)
	b.resize(desktopWidth, 800)

	b.do(chromedp.Click(`#recent a[href$="#skips"]`))
	b.waitFor(`text("#skips:target").includes("--to-offset 100") && text("#narrowed").includes("only topic-003")`)
	b.wantToFitAPhone("narrowed")
	b.do(chromedp.Click("#narrowed a"))
	b.waitFor(`location.search === "?q=audit" && !one("#narrowed")`)
	b.do(chromedp.KeyEvent(toFilter + "topic-005-2"))
	b.waitFor(`all("#readers tbody").length === 1 && text("#readers th a") === "topic-005-2"`)
}

// startDemo runs the real command, and returns the address that it prints.
func startDemo(t *testing.T) (address string, stop func()) {
	binary := filepath.Join(t.TempDir(), "retaind")
	if output, err := exec.Command("go", "build", "-o", binary, "github.com/retaind/retaind/cmd/retaind").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	demo := exec.Command(binary, "demo", "--stay")
	demo.Stderr = os.Stderr
	stdout, err := demo.StdoutPipe()
	if err == nil {
		err = demo.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	stop = func() {
		// Its exit status depends on how far it has come, and the second call finds it gone.
		_ = demo.Process.Signal(os.Interrupt)
		_ = demo.Wait()
	}
	t.Cleanup(stop)
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if match := regexp.MustCompile(`status page +(http://\S+)`).FindStringSubmatch(lines.Text()); match != nil {
			return match[1], stop
		}
	}
	t.Fatal("the demo printed no address")
	return "", nil
}

func TestBrowserWatchesTheDemo(t *testing.T) {
	t.Parallel()
	address, stop := startDemo(t)
	b := openBrowser(t, address)
	heldSegments := 1
	if *screenshotDir != "" {
		heldSegments = 24 // only the second stall gets there, and it leaves time for the pictures
	}
	// It pauses in the same step, before a refresh can bring the demo's next act.
	b.waitFor(fmt.Sprintf(`text("h1") === "shipping has lost data in unguarded-0" && all(".segment.held").length >= %d && (one("#pause").click(), true)`, heldSegments))
	b.want(`text("#holds").includes("1MiB → 512MiB") && /loss\s+shipping/.test(text("#history")) && text("#disks").includes(" free")`)
	b.want(`one(".lane.bad circle").cx.baseVal.value < one(".worst .segment").x.baseVal.value`)
	b.want(`one(".lane.hold circle").cx.baseVal.value < one(".lane.hold .edge").x1.baseVal.value`)
	b.do(chromedp.Click("#pause"))
	b.waitFor(`one("#outage").hidden`)

	evaluate[bool](b, `document.activeElement.blur(), true`)
	b.resize(desktopWidth, 1210) // down to the last reader
	b.shoot("page", chromedp.CaptureScreenshot())
	b.shoot("demo-light", chromedp.FullScreenshot(100))
	b.want(`getComputedStyle(document.body).backgroundColor === "rgb(244, 245, 247)"`)
	b.wantToFitAPhone("demo")
	b.prefer("dark")
	b.want(`getComputedStyle(document.body).backgroundColor === "rgb(14, 17, 23)"`)
	b.shoot("demo-dark", chromedp.FullScreenshot(100))
	b.do(chromedp.Navigate(address + "?topic=guarded"))
	b.want(`text(".lane").includes("billing") && one("#segments")`)
	b.shoot("demo-partition-dark", chromedp.FullScreenshot(100))
	b.wantToFitAPhone("demo-partition")

	b.expected = "net::ERR_"
	stop()
	b.waitFor(`text("#outage").includes("there is no answer")`)
}
