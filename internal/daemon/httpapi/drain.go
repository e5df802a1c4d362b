package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/readyd/readyd/internal/daemon/drain"
)

// drain streams a drain's progress, one JSON object to a line, and then its
// result. It lasts only as long as its client: nobody else would act on a yes.
func (a api) drain(w http.ResponseWriter, r *http.Request) error {
	var request drain.Request
	if err := readRequest(w, r, &request); err != nil {
		return err
	}
	ctx, abort := context.WithCancelCause(context.WithoutCancel(r.Context()))
	defer abort(nil)
	gone := func() { abort(errors.New("the drain was aborted: its client went away")) }
	defer context.AfterFunc(r.Context(), gone)()

	var result drain.Status
	var err error
	updates := make(chan drain.Status, 16)
	go func() {
		defer close(updates)
		result, err = a.engine.Drains.Drain(ctx, r.PathValue("role"), request, func(s drain.Status) {
			select {
			case updates <- s:
			default: // a slow reader must not hold up the protocol
			}
		})
	}()

	var latest *drain.Status
	heartbeat := time.NewTicker(drain.Heartbeat)
	defer heartbeat.Stop()
	for {
		select {
		case s, running := <-updates:
			switch {
			case running:
				latest = &s
			case err == nil:
				_ = writeLine(w, &result) // a client that has gone needs no answer
				return nil
			case latest == nil:
				return err
			default:
				return nil // too late for a status code; the missing result tells the client
			}
		case <-heartbeat.C:
		}
		if latest != nil && writeLine(w, latest) != nil {
			gone()
		}
	}
}

func writeLine(w http.ResponseWriter, s *drain.Status) error {
	stream := http.NewResponseController(w)
	w.Header().Set("Content-Type", "application/x-ndjson")
	return errors.Join(stream.SetWriteDeadline(time.Now().Add(writeTimeout)), json.NewEncoder(w).Encode(s), stream.Flush())
}
