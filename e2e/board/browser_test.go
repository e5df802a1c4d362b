//go:build e2e

package board

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
)

var screenshots = flag.String("screenshots", "", "save pictures of the board in this folder")

// browser is one tab of headless Chromium, driven over the DevTools protocol on a pipe.
type browser struct {
	t        *testing.T
	commands *os.File
	answers  *os.File
	reader   *bufio.Reader
	session  string
	id       int
	// complaints are the page's uncaught errors and breaches of its security policy.
	complaints []string
}

func startBrowser(t *testing.T) *browser {
	t.Helper()
	cmd := exec.Command("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*",
		"--hide-scrollbars", "--remote-debugging-pipe", "--user-data-dir="+lab.Dir(t))
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	itsInput, commands, err := os.Pipe()
	must(t, err)
	answers, itsOutput, err := os.Pipe()
	must(t, err)
	cmd.ExtraFiles = []*os.File{itsInput, itsOutput}
	lab.Start(t, cmd)
	itsInput.Close()
	itsOutput.Close()
	b := &browser{t: t, commands: commands, answers: answers, reader: bufio.NewReader(answers)}
	t.Cleanup(func() {
		commands.Close()
		answers.Close()
		if len(b.complaints) > 0 {
			t.Errorf("the browser complained: %s", b.complaints)
		}
	})
	target := b.call("Target.createTarget", object{"url": "about:blank"}).TargetID
	b.session = b.call("Target.attachToTarget", object{"targetId": target, "flatten": true}).SessionID
	b.call("Runtime.enable", nil)
	b.call("Log.enable", nil)
	b.call("Emulation.setFocusEmulationEnabled", object{"enabled": true})
	b.view(1280, 800, "light")
	return b
}

type object = map[string]any

// reply has the fields of all the results that these tests read.
type reply struct {
	TargetID, SessionID string
	Data                []byte
	Result              struct{ Value any }
	ExceptionDetails    json.RawMessage
}

func (b *browser) call(method string, params object) reply {
	b.t.Helper()
	b.id++
	command := object{"id": b.id, "method": method}
	if params != nil {
		command["params"] = params
	}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	data, err := json.Marshal(command)
	must(b.t, err)
	_, err = b.commands.Write(append(data, 0))
	must(b.t, err)
	must(b.t, b.answers.SetReadDeadline(time.Now().Add(lab.Patience)))
	for {
		data, err := b.reader.ReadBytes(0)
		must(b.t, err)
		var message struct {
			ID            int
			Method        string
			Params, Error json.RawMessage
			Result        reply
		}
		must(b.t, json.Unmarshal(data[:len(data)-1], &message))
		switch {
		case message.Method == "Runtime.exceptionThrown", strings.Contains(string(message.Params), `"source":"security"`):
			b.complaints = append(b.complaints, string(message.Params))
		case message.ID != b.id:
		case message.Error != nil:
			b.t.Fatalf("%s: %s", method, message.Error)
		default:
			return message.Result
		}
	}
}

// eval returns the value of a script as text, or what it threw. In it, $ and $$ find elements.
func (b *browser) eval(script string) string {
	b.t.Helper()
	const helpers = "const $ = s => document.querySelector(s), $$ = s => [...document.querySelectorAll(s)];"
	r := b.call("Runtime.evaluate", object{"expression": "{" + helpers + script + "}", "returnByValue": true})
	if r.ExceptionDetails != nil {
		return string(r.ExceptionDetails)
	}
	return fmt.Sprint(r.Result.Value)
}

// await polls until a script gives want.
func (b *browser) await(script string, want any) {
	b.t.Helper()
	lab.Eventually(b.t, fmt.Sprintf("%s to be %v", script, want), func() error {
		if got := b.eval(script); got != fmt.Sprint(want) {
			return fmt.Errorf("it is %s", got)
		}
		return nil
	})
}

// awaitText polls until an element shows all the texts.
func (b *browser) awaitText(selector string, texts ...string) {
	b.t.Helper()
	lab.Eventually(b.t, fmt.Sprintf("%q in %s", texts, selector), func() error {
		got := b.eval(fmt.Sprintf("$(%q).checkVisibility() ? $(%[1]q).innerText.replace(/\\s+/g, ' ') : ''", selector))
		for _, text := range texts {
			if !strings.Contains(got, text) {
				return fmt.Errorf("it shows %s", got)
			}
		}
		return nil
	})
}

func (b *browser) awaitTiles(kind string, want int) {
	b.t.Helper()
	b.await(fmt.Sprintf("$$('.tile[data-kind=%s]').length", kind), want)
}

func (b *browser) click(selector string) {
	b.t.Helper()
	b.await(fmt.Sprintf("$(%q).click(); true", selector), true)
}

// mouse presses the button at one point and lets go at another, as the given click of a series.
func (b *browser) mouse(from, to [2]float64, click int) {
	b.t.Helper()
	b.call("Input.dispatchMouseEvent", object{"type": "mousePressed", "x": from[0], "y": from[1], "button": "left", "clickCount": click})
	b.call("Input.dispatchMouseEvent", object{"type": "mouseMoved", "x": to[0], "y": to[1], "button": "left"})
	b.call("Input.dispatchMouseEvent", object{"type": "mouseReleased", "x": to[0], "y": to[1], "button": "left", "clickCount": click})
}

// corner returns a point just inside an element's top left corner.
func (b *browser) corner(selector string) (point [2]float64) {
	b.t.Helper()
	got := b.eval(fmt.Sprintf("const r = $(%q).getBoundingClientRect(); `${r.x + 4} ${r.y + 4}`", selector))
	_, err := fmt.Sscan(got, &point[0], &point[1])
	must(b.t, err)
	return point
}

func (b *browser) filter(text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("$('#filter').value = %q; $('#filter').dispatchEvent(new Event('input'))", text), true)
}

func (b *browser) press(keys ...string) {
	b.t.Helper()
	for _, key := range keys {
		code := map[string]int{"Tab": 9, "Enter": 13, "Escape": 27}[key]
		b.call("Input.dispatchKeyEvent", object{"type": "keyDown", "key": key, "windowsVirtualKeyCode": code, "text": map[string]string{"Enter": "\r"}[key]})
		b.call("Input.dispatchKeyEvent", object{"type": "keyUp", "key": key, "windowsVirtualKeyCode": code})
	}
}

func (b *browser) view(width, height int, scheme string) {
	b.call("Emulation.setDeviceMetricsOverride", object{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false})
	b.call("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": scheme}}})
}

// look checks that the page fits a wide and a narrow screen, and saves pictures if asked to.
func (b *browser) look(name string) {
	b.t.Helper()
	for _, width := range []int{375, 1280} {
		for _, scheme := range []string{"dark", "light"} {
			b.view(width, 800, scheme)
			b.await("[document.documentElement, $('dialog')].every(e => e.scrollWidth <= e.clientWidth)", true)
			if *screenshots != "" {
				path := filepath.Join(*screenshots, fmt.Sprintf("%s-%d-%s.png", name, width, scheme))
				must(b.t, os.WriteFile(path, b.call("Page.captureScreenshot", nil).Data, 0o644))
			}
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
