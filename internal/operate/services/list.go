// Package services verifies a list of services for a configuration tool. Each service
// is a role of its own, and each of its starts a deployment, so the agent remembers how long it lasted.
package services

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/readyd/readyd/internal/base/text"
)

// Service is one that should be running, and what the caller knows of it.
type Service struct {
	Name string `json:"name"`
	// Started means that the caller found it stopped, and started it.
	Started bool `json:"started"`
	// Restarted means that the caller restarted or reloaded it on purpose.
	Restarted bool `json:"restarted"`
	// Skip keeps its role as it is, and leaves it out of the report.
	Skip bool `json:"skip"`
	// Compare has its changes judged by the comparison.
	Compare bool   `json:"compare"`
	Pidfile string `json:"pidfile"`
	Script  string `json:"script"`
	// Status is a shell command that exits 0 while it runs.
	Status string `json:"status"`
	// Probe holds more keys for its probe. With a type, it is the whole probe.
	Probe map[string]any `json:"probe"`
}

// ReadList reads a JSON list of services.
func ReadList(input []byte) (list []Service, err error) {
	decoder := json.NewDecoder(bytes.NewReader([]byte(text.Decode(input))))
	decoder.DisallowUnknownFields()
	decoder.UseNumber()
	if err := decoder.Decode(&list); err != nil {
		return nil, fmt.Errorf(`the input must be a JSON list such as [{"name": "shop"}]: %w`, err)
	}
	if list == nil || decoder.More() {
		return nil, errors.New(`the input must be one JSON list, such as [{"name": "shop"}]`)
	}
	return list, nil
}

// tidy drops the ".service" that a name implies, and refuses a list that is unclear.
func tidy(list []Service) ([]Service, error) {
	var tidied []Service
	seen := map[string]bool{}
	for _, s := range list {
		s.Name = strings.TrimSuffix(s.Name, ".service")
		if strings.TrimSpace(s.Name) == "" {
			return nil, errors.New("a service's name is empty; is a variable unset?")
		}
		if seen[s.Name] {
			return nil, fmt.Errorf("the service %q is listed twice", text.Cut(s.Name, 80))
		}
		seen[s.Name] = true
		tidied = append(tidied, s)
	}
	return tidied, nil
}

// Role names the service's role. Roles allow fewer characters, and may not differ in case alone.
func (s Service) Role() string {
	plain := regexp.MustCompile(`[^a-z0-9_-]`).ReplaceAllString(strings.ToLower(s.Name), "_")
	plain = plain[:min(len(plain), 46)]
	if plain == s.Name {
		return "service-" + plain
	}
	sum := sha256.Sum256([]byte(s.Name))
	return fmt.Sprintf("service-%s-%x", plain, sum[:4])
}
