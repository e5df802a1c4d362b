package main

import (
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"time"
)

// shop is the service under watch. Release 1.0 answers for a second and crashes.
func shop(release string) {
	life := time.Minute // so that it never outlives the demo for long
	if release == "1.0" {
		life = time.Second
	}
	time.AfterFunc(life, func() { os.Exit(1) })
	os.Remove("shop.sock")
	l, err := net.Listen("unix", "shop.sock")
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(http.Serve(l, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"status":"ok","version":%q}`, release)
	})))
}
