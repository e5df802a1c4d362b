package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"
)

// shopName is the program under watch. readyd finds it by this name.
const shopName = "demo-shop"

// shop serves three paths, and logs each request as JSON. Release 1.2 breaks /order.
func shop(release, address string) {
	time.AfterFunc(timeLimit, func() { os.Exit(1) }) // so that it never outlives the demo for long
	logger := slog.New(slog.NewJSONHandler(os.Stdout, nil))
	listener, err := net.Listen("tcp", address)
	// The old release keeps the port until the last of its threads has ended, which install cannot see.
	for tries := 0; errors.Is(err, syscall.EADDRINUSE) && tries < 100; tries++ {
		time.Sleep(50 * time.Millisecond)
		listener, err = net.Listen("tcp", address)
	}
	if err != nil {
		log.Fatal(err)
	}
	logger.Info("listening", "release", release)
	log.Fatal(http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status := http.StatusOK
		switch path := r.URL.Path; {
		case path == "/order" && release == "1.2":
			status = http.StatusInternalServerError
		case path != "/" && path != "/items" && path != "/order":
			status = http.StatusNotFound
		}
		w.WriteHeader(status)
		fmt.Fprintln(w, http.StatusText(status))
		logger.Info("request", "method", r.Method, "path", r.URL.Path, "status", status)
	})))
}

// customers send the shop about 50 requests a second, one in five of them an order, until ctx ends.
func customers(ctx context.Context, address string) {
	paths := []string{"/", "/items", "/items", "/", "/order"}
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Second}
	for i := 0; ctx.Err() == nil; i++ {
		if response, err := client.Get("http://" + address + paths[i%len(paths)]); err == nil {
			response.Body.Close()
		}
		time.Sleep(20 * time.Millisecond)
	}
}
