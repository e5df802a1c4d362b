package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"
)

// shop is the service under watch. Release 1.0 answers for a second and crashes,
// and release 1.2 fails three requests in ten.
func shop(release string) {
	life := time.Minute // so that it never outlives the demo for long
	if release == "1.0" {
		life = time.Second
	}
	time.AfterFunc(life, func() { os.Exit(1) })
	var sold, failed atomic.Int64
	routes := http.NewServeMux()
	routes.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"status":"ok","version":%q}`, release)
	})
	routes.HandleFunc("/metrics", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "requests_total{code=\"200\"} %d\nrequests_total{code=\"500\"} %d\n", sold.Load(), failed.Load())
	})
	routes.HandleFunc("/buy", func(w http.ResponseWriter, _ *http.Request) {
		if release == "1.2" && (sold.Load()+failed.Load())%10 < 3 {
			failed.Add(1)
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		sold.Add(1)
	})
	os.Remove("shop.sock")
	l, err := net.Listen("unix", "shop.sock")
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(http.Serve(l, routes))
}

// customers send the shop up to 200 requests a second, until ctx ends.
func customers(ctx context.Context, socket string) {
	dial := func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) }
	client := http.Client{Transport: &http.Transport{DialContext: dial}, Timeout: time.Second}
	for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		if response, err := client.Get("http://shop/buy"); err == nil {
			response.Body.Close()
		}
	}
}
