//go:build integration

package statuspage

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// TestInChromium keeps its screenshots if it is run with -artifacts.
func TestInChromium(t *testing.T) {
	server := httptest.NewServer(busyPage(t).Handler(true))
	defer server.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	ctx, cancel = chromedp.NewContext(ctx, chromedp.WithAllocatorOptions(
		chromedp.DisableGPU, chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP rebound.example 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")))
	defer cancel()

	do := func(steps ...chromedp.Action[chromedp.Void]) {
		t.Helper()
		if err := chromedp.Do(ctx, steps...); err != nil {
			t.Fatal(err)
		}
	}
	evaluate := func(expression string) string {
		t.Helper()
		text, err := chromedp.Run(ctx, chromedp.Evaluate[string]("String("+expression+")"))
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	expect := func(expression, want string) {
		t.Helper()
		if got := evaluate(expression); got != want {
			t.Errorf("%s is %q, want %q", expression, got, want)
		}
	}
	drawn := chromedp.WaitReady(chromedp.CSS("#drops td"))

	for _, view := range []struct {
		name, scheme string
		width        int64
	}{{"light", "light", 1200}, {"dark", "dark", 1200}, {"narrow", "light", 375}} {
		do(chromedp.EmulateViewport(view.width, 800))
		scheme := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: view.scheme}}}
		if _, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, scheme); err != nil {
			t.Fatal(err)
		}
		do(chromedp.Navigate(server.URL), drawn)
		expect(`document.documentElement.scrollWidth <= innerWidth`, "true")
		expect(`getComputedStyle(document.body).backgroundColor == "rgb(15, 18, 24)"`, fmt.Sprint(view.scheme == "dark"))
		picture, err := chromedp.Run(ctx, chromedp.FullScreenshot(100))
		if err == nil {
			err = os.WriteFile(filepath.Join(t.ArtifactDir(), view.name+".png"), picture, 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}

	expect(`document.title`, "spam-filter · dedupconsumer")
	expect(`document.querySelector("#offenders td").textContent`, markup)
	expect(`document.querySelectorAll("main :is(img, script, b, h1)").length`, "0")
	expect(`document.querySelector("#drops .prose").textContent`, quotedDetail)
	expect(`document.querySelector("#state").textContent`, "1 paused")
	expect(`document.querySelector("#verdicts .accepted strong").textContent`, "1,000")
	expect(`document.querySelectorAll("#chart polygon").length`, "4")
	expect(`document.querySelector("#partitions progress").value`, "0.42")
	expect(`document.querySelector("#stages .warn").textContent`, "shrunk to 20h")
	expect(`performance.getEntriesByType("resource").every((r) => r.name.startsWith(origin))`, "true")

	do(chromedp.Navigate(strings.Replace(server.URL, "127.0.0.1", "rebound.example", 1)), drawn)
	if text := evaluate(`document.body.innerText`); !strings.Contains(text, "are hidden because") || strings.Contains(text, "alice") || strings.Contains(text, "secret") {
		t.Errorf("under a foreign name, the page says:\n%s", text)
	}

	server.Close()
	do(chromedp.WaitReady(chromedp.CSS("main.stale")))
	expect(`document.querySelector("#state").textContent`, "No answer")
}
