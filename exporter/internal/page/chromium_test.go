//go:build realkafka

package page

import (
	"bytes"
	"context"
	"flag"
	"image"
	"image/color"
	imagedraw "image/draw"
	"image/png"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
)

const (
	patience     = 90 * time.Second
	pollInterval = 20 * time.Millisecond
	phoneWidth   = 375
	desktopWidth = 1280
)

var screenshotDir = flag.String("screenshots", "", "write pictures of the page to this directory")

// browser is a headless Chromium with one tab. It fails the test for any
// console message, and for any request that leaves the page's own address.
type browser struct {
	t   *testing.T
	ctx context.Context
	// expected is part of the console messages that the test provokes.
	expected string
}

func openBrowser(t *testing.T, address string) *browser {
	t.Helper()
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]), chromedp.DisableGPU, chromedp.Flag("disable-lcd-text", true),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &browser{t: t, ctx: ctx}

	messages, requests := chromedp.Console(ctx), chromedp.Events(ctx, network.RequestWillBeSent)
	var logged, requested []string
	var listeners sync.WaitGroup
	listeners.Go(func() {
		for message, err := range messages {
			if err == nil {
				logged = append(logged, message.Text)
			}
		}
	})
	listeners.Go(func() {
		for event, err := range requests {
			if err == nil && !strings.HasPrefix(event.Request.URL, "data:") {
				requested = append(requested, event.Request.URL)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		stopBrowser()
		listeners.Wait()
		for _, message := range logged {
			if b.expected == "" || !strings.Contains(message, b.expected) {
				t.Errorf("in the console: %s", message)
			}
		}
		if b.expected != "" && len(logged) == 0 {
			t.Errorf("the console lacks %q", b.expected)
		}
		if len(requested) == 0 || slices.ContainsFunc(requested, func(url string) bool { return !strings.HasPrefix(url, address) }) {
			t.Errorf("requests, which must all be under %s: %q", address, requested)
		}
	})
	b.resize(desktopWidth, 800)
	b.do(chromedp.Navigate(address))
	return b
}

func (b *browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	if err := chromedp.Do(ctx, actions...); err != nil {
		b.t.Fatalf("%v (this test needs Chromium on PATH)", err)
	}
}

func evaluate[T any](b *browser, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	if err != nil {
		b.t.Fatalf("%s: %v", expression, err)
	}
	return value
}

// pageHelpers are for the conditions of want and waitFor.
const pageHelpers = `const one = (s) => document.querySelector(s), all = (s) => [...document.querySelectorAll(s)], text = (s) => one(s)?.textContent ?? "";`

func (b *browser) want(condition string) {
	b.t.Helper()
	if !evaluate[bool](b, "{"+pageHelpers+"Boolean("+condition+")}") {
		b.t.Errorf("not true at %s: %s", evaluate[string](b, "location.search"), condition)
	}
}

// waitFor outlasts a navigation, which chromedp's Poll does not.
func (b *browser) waitFor(condition string) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(pollInterval) {
		met, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("{"+pageHelpers+`document.readyState === "complete" && Boolean(`+condition+")}"))
		if met {
			return
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("never true: %s (%v)\n%.2000s", condition, err, evaluate[string](b, "document.body.innerText"))
		}
	}
}

func (b *browser) resize(width, height int64) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(width, height))
}

func (b *browser) prefer(scheme string) {
	b.t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		b.t.Fatal(err)
	}
}

// wantToFitAPhone also looks inside the cards, which clip what overflows them.
func (b *browser) wantToFitAPhone(name string) {
	b.t.Helper()
	b.resize(phoneWidth, 740)
	b.want(`document.documentElement.scrollWidth <= document.documentElement.clientWidth`)
	if outside := evaluate[[]string](b, `[...document.querySelectorAll("main *")].filter((e) => {
		const inner = e.getBoundingClientRect(), outer = (e.closest(".card") ?? document.body).getBoundingClientRect();
		return inner.width > 0 && (inner.left < outer.left || inner.right > outer.right);
	}).map((e) => e.outerHTML.slice(0, 200))`); len(outside) > 0 {
		b.t.Errorf("%s does not fit a phone: %q", name, outside)
	}
	b.shoot(name+"-phone", chromedp.FullScreenshot(100))
	b.resize(desktopWidth, 800)
}

func (b *browser) shoot(name string, screenshot chromedp.Action[[]byte]) {
	b.t.Helper()
	if *screenshotDir == "" {
		return
	}
	picture, err := chromedp.Run(b.ctx, screenshot)
	if err == nil && name == "page" {
		picture, err = shrink(picture) // this one is committed
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(*screenshotDir, name+".png"), picture, 0o644)
	}
	if err != nil {
		b.t.Fatal(err)
	}
}

// shrink keeps a PNG's 256 commonest colours.
func shrink(picture []byte) ([]byte, error) {
	const flatWeight = 100 // so that a legend's small square outweighs the edges of letters
	full, err := png.Decode(bytes.NewReader(picture))
	if err != nil {
		return nil, err
	}
	bounds, counts := full.Bounds(), map[color.Color]int{}
	for i := range bounds.Dx() * bounds.Dy() {
		x, y := i%bounds.Dx(), i/bounds.Dx()
		here := full.At(x, y)
		counts[here]++
		if here == full.At(x+1, y) && here == full.At(x, y+1) {
			counts[here] += flatWeight
		}
	}
	palette := slices.SortedFunc(maps.Keys(counts), func(a, b color.Color) int { return counts[b] - counts[a] })
	small := image.NewPaletted(bounds, palette[:min(len(palette), 256)])
	imagedraw.Draw(small, bounds, full, image.Point{}, imagedraw.Src)
	var encoded bytes.Buffer
	err = (&png.Encoder{CompressionLevel: png.BestCompression}).Encode(&encoded, small)
	return encoded.Bytes(), err
}
