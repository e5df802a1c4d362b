package main

import (
	"log"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/readyd/readyd/readiness"
)

func main() {
	verifier, err := readiness.NewVerifier("keys")
	if err != nil {
		log.Fatal(err)
	}
	var mu sync.Mutex
	latest := map[[2]string]*readiness.Statement{}

	http.HandleFunc("POST /readyd", func(w http.ResponseWriter, r *http.Request) {
		s, err := verifier.VerifyWebhook(r, os.Getenv("WEBHOOK_SECRET"))
		if err != nil {
			http.Error(w, err.Error(), http.StatusUnauthorized)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		key := [2]string{s.Identity(), s.Role}
		if old := latest[key]; old != nil &&
			(s.Sequence < old.Sequence || s.Sequence == old.Sequence && s.IssuedAt.Before(old.IssuedAt)) {
			return
		}
		latest[key] = s
		// Call Check again whenever you act on s: it fails once s has expired.
		if err := s.Check("1.4.2", time.Now()); err != nil {
			log.Printf("%s on %s: %v", s.Role, s.Node.Name, err)
		} else {
			log.Printf("%s on %s is ready", s.Role, s.Node.Name)
		}
	})
	log.Fatal(http.ListenAndServe("127.0.0.1:8090", nil))
}
