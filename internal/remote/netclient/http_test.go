package netclient

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestClientSendsSeveralRequestsAtOnce(t *testing.T) {
	const n = 8
	var arrived atomic.Int32
	all := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if arrived.Add(1) == n {
			close(all)
		}
		select {
		case <-all:
		case <-r.Context().Done():
		}
	}))
	defer server.Close()
	u, _ := url.Parse(server.URL)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var client Client
	defer client.Close()
	var senders sync.WaitGroup
	for range n {
		senders.Go(func() {
			if reply, err := client.Do(ctx, http.MethodGet, u, nil, nil, MaxReply); err != nil || reply.Status != http.StatusOK {
				t.Errorf("got %d, %v", reply.Status, err)
			}
		})
	}
	senders.Wait()
}
