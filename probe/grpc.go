package probe

import (
	"context"
	"net/http"
	"strconv"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/remote/grpchealth"
	"github.com/readyd/readyd/internal/remote/netclient"
	"github.com/readyd/readyd/internal/traffic/tally"
)

func grpcHelp() config.Help {
	return config.Help{
		About: "The standard health service, `grpc.health.v1.Health`, says `SERVING`.",
		Example: `address = "127.0.0.1:50051"
service = "shop.Cart"`,
		Keys: map[string]string{
			"service": "The service to ask about.",
		},
		Defaults: map[string]string{
			"service": "the whole server",
		},
	}
}

// newGRPC makes a probe that passes when the standard health service says SERVING.
func newGRPC(k *Keys) Checker {
	server, service := k.server(netclient.Options{}), k.String("service", "")
	subject := "the server"
	if service != "" {
		subject = "the service " + service
	}
	return CheckFunc(func(ctx context.Context, in Input) Result {
		answer, err := grpchealth.Check(ctx, server.Access, service)
		if err != nil {
			return server.failure(ctx, err)
		}
		k.host.requests.note(in.Role, tally.Target{Address: server.Address})
		r := judgeHealth(server.Address, subject, answer)
		r.Output = answer.Message
		return r
	})
}

func judgeHealth(address, subject string, a grpchealth.Answer) Result {
	switch {
	case a.HTTPStatus != http.StatusOK:
		return Fail("%s: it answered with HTTP status %d, and not as gRPC does", address, a.HTTPStatus)
	case a.Code == "5", a.Code == "0" && a.Status == grpchealth.ServiceUnknown:
		return No("%s: the health service does not know %s", address, subject)
	case a.Code == "12":
		return Fail("%s: the server has no health service", address)
	case a.Code == "7", a.Code == "16":
		return Fail("%s: the server refused the health check for want of a login", address)
	case a.Code == "14":
		return Fail("%s: the server is UNAVAILABLE", address)
	case a.Code != "0":
		if code, err := strconv.ParseUint(a.Code, 10, 8); err == nil {
			return Fail("%s: the health check failed with gRPC status %d", address, code)
		}
		return Fail("%s: the answer could not be understood", address)
	case a.Status == grpchealth.Serving:
		return Pass()
	case a.Status == grpchealth.NotServing:
		return No("%s: %s is NOT_SERVING", address, subject)
	}
	return Fail("%s: the health of %s is UNKNOWN", address, subject)
}
