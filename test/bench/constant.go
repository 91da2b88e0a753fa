package main

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	auth "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"extauthz/internal/authz"
	"extauthz/internal/gctune"
	"extauthz/test/load"
)

// constantServer is the ceiling: extauthz's gRPC server, with nothing to decide.
var constantServer = &server{name: "a constant", start: func(t *turn) {
	self, err := os.Executable()
	t.Must(err)
	t.addr, t.call = t.Addr(), load.Check(t.work.request)
	t.process = t.Start(self, "-constant", t.addr)
	t.awaitListening(t.addr)
	t.checks = append(t.checks, t.checkHeaderNames)
}}

func serveConstant(addr string) error {
	if parsed, err := netip.ParseAddrPort(addr); err != nil || !parsed.Addr().IsLoopback() {
		return fmt.Errorf("-constant is %q, want a loopback IP address and a port", addr)
	}
	allowed, err := proto.Marshal(allowedReply())
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	gctune.Start()
	server := authz.NewServer(func(_ context.Context, _, reply []byte) []byte { return append(reply, allowed...) }, 0)
	grpc_health_v1.RegisterHealthServer(server, health.NewServer()) // Envoy asks
	return server.Serve(listener)
}

// allowedReply has all that extauthz's has, so that Envoy does the same work for both.
func allowedReply() *auth.CheckResponse {
	ok := &auth.OkHttpResponse{}
	for _, name := range plain.headers {
		ok.ResponseHeadersToAdd = append(ok.ResponseHeadersToAdd, &core.HeaderValueOption{
			Header:       &core.HeaderValue{Key: name, Value: "10000"},
			AppendAction: core.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD,
		})
	}
	return &auth.CheckResponse{
		Status:       &status.Status{},
		HttpResponse: &auth.CheckResponse_OkResponse{OkResponse: ok},
		DynamicMetadata: &structpb.Struct{Fields: map[string]*structpb.Value{
			"scope": structpb.NewStringValue(scopeName), "verdict": structpb.NewStringValue("allowed"),
		}},
	}
}
