// Command visitors sends a stack its traffic, at random moments: visitors RATE-FILE TARGET...
//
// A target is a URL, or "redis:" and a command. In either, # stands for a random number.
package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"
)

func main() {
	rateFile, targets := os.Args[1], os.Args[2:]
	client := &http.Client{Timeout: 5 * time.Second}
	inFlight := make(chan struct{}, 32)
	for next := time.Now(); ; time.Sleep(time.Until(next)) {
		written, _ := os.ReadFile(rateFile)
		rate, _ := strconv.ParseFloat(strings.TrimSpace(string(written)), 64)
		if rate <= 0 {
			next = time.Now().Add(time.Second)
			continue
		}
		next = next.Add(time.Duration(rand.ExpFloat64() / rate * float64(time.Second)))
		target := strings.ReplaceAll(targets[rand.N(len(targets))], "#", strconv.Itoa(rand.N(100_000)))
		inFlight <- struct{}{}
		go func() {
			visit(client, target)
			<-inFlight
		}()
	}
}

// visit minds no failure, since the service is restarted under it.
func visit(client *http.Client, target string) {
	if command, ok := strings.CutPrefix(target, "redis:"); ok {
		if conn, err := net.Dial("tcp", "127.0.0.1:6379"); err == nil {
			defer conn.Close()
			fmt.Fprintf(conn, "%s\r\nQUIT\r\n", command)
			_, _ = io.Copy(io.Discard, conn)
		}
		return
	}
	if answer, err := client.Get(target); err == nil {
		defer answer.Body.Close()
		_, _ = io.Copy(io.Discard, answer.Body)
	}
}
