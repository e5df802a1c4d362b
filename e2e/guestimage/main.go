//go:build e2e

// Guestimage builds the disk of the QEMU guest ahead of the tests, which would
// otherwise wait for the first of them to build it.
package main

import (
	"log"

	"github.com/readyd/readyd/e2e/lab"
)

func main() {
	if err := lab.PrepareGuest(log.Printf); err != nil {
		log.Fatal(err)
	}
}
