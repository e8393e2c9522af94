package wide

import (
	"cmp"
	"os"
	"os/exec"
	"testing"

	"github.com/chromedp/chromedp"
)

// painted resolves to two times since the navigation, in milliseconds: that of
// the first paint, and that of the frame which shows the thread's messages.
const painted = `(() => {
	const [paint] = performance.getEntriesByName("first-contentful-paint");
	return paint && document.querySelector(".message") && [paint.startTime, performance.now()];
})()`

// Chromium opens a thread of so many messages, with nothing in its cache.
func BenchmarkStudio(b *testing.B) {
	path, err := exec.LookPath(cmp.Or(os.Getenv("GYRE_TEST_CHROMIUM"), "chromium"))
	if err != nil {
		b.Skip("put chromium on PATH, or name a browser in GYRE_TEST_CHROMIUM")
	}
	allocator, stop := chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path),
		chromedp.DisableGPU,
		chromedp.WindowSize(1440, 900),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	)...)
	defer stop()
	browser, _ := chromedp.NewContext(allocator)
	check(chromedp.Do(browser))
	defer func() { check(chromedp.Cancel(browser)) }()

	s := serve(b, openSQLite(b))
	atSizes(b, 10_000, func(b *testing.B, messages int) {
		address := s.url + "/#graph=echo&thread=" + s.chat(messages)
		var first, shown float64
		for b.Loop() {
			tab, closeTab := chromedp.NewContext(browser, chromedp.WithNewBrowserContext())
			check(chromedp.Do(tab, chromedp.Navigate(address)))
			times := must(chromedp.Run(tab, chromedp.Poll[[2]float64](painted)))
			first, shown = first+times[0], shown+times[1]
			closeTab()
		}
		b.ReportMetric(first/float64(b.N), "ms/first-paint")
		b.ReportMetric(shown/float64(b.N), "ms/messages")
	})
}
