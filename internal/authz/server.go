// Package authz translates Envoy's ext_authz protocol. It presents a CheckRequest
// to the engine as a scope.Request, and writes the reply as a CheckResponse. It
// decides nothing. No other package knows Envoy's types.
package authz

import (
	"context"
	"math"
	"time"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/mem"
)

// ServiceName is the gRPC service that Envoy calls.
var ServiceName = authv3.Authorization_ServiceDesc.ServiceName

// Answer appends to buffer the CheckResponse for a CheckRequest. Both are in
// wire format. The request's bytes are reused once it returns.
type Answer func(ctx context.Context, request, buffer []byte) []byte

const (
	// streamWorkers keep their grown stacks from check to check. Checks wait on
	// the store, so this follows the calls in flight and not the cores. It is
	// no limit: further calls get goroutines of their own.
	streamWorkers = 128
	// Fixed windows spare the pings with which gRPC would size them.
	streamWindow, connectionWindow = 1 << 20, 16 << 20
	// usualReplyBytes holds an allowed reply with its three headers.
	usualReplyBytes = 256
)

// NewServer returns a gRPC server, tuned for Envoy, whose checks go to answer.
// It asks a proxy to reconnect after maxConnectionAge, unless that is 0.
func NewServer(answer Answer, maxConnectionAge time.Duration, extra ...grpc.ServerOption) *grpc.Server {
	server := grpc.NewServer(append([]grpc.ServerOption{
		grpc.ForceServerCodecV2(codec{encoding.GetCodecV2(protocodec.Name)}),
		grpc.NumStreamWorkers(streamWorkers),
		experimental.BufferPool(&pool),
		grpc.StaticStreamWindowSize(streamWindow),
		grpc.StaticConnWindowSize(connectionWindow),
		// gRPC's own refusal of a large check is an RPC error, on which a proxy
		// fails open. So AnswerBy refuses it instead.
		grpc.MaxRecvMsgSize(math.MaxInt32),
		// By default gRPC hangs up on a client that pings an idle connection.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Nanosecond, PermitWithoutStream: true}),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute, MaxConnectionAge: maxConnectionAge}),
	}, extra...)...)

	service := authv3.Authorization_ServiceDesc
	service.Methods = []grpc.MethodDesc{{
		MethodName: "Check",
		Handler: func(_ any, ctx context.Context, receive func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
			call := new(wireCall)
			if err := receive(call); err != nil {
				return nil, err
			}
			defer call.request.Free()
			call.reply = answer(ctx, call.request.ReadOnlyData(), call.space[:0])
			return call, nil
		},
	}}
	server.RegisterService(&service, nil)
	return server
}

// wireCall is a check's two messages as bytes, in one allocation.
type wireCall struct {
	request mem.Buffer
	reply   mem.SliceBuffer
	buffers [1]mem.Buffer
	space   [usualReplyBytes]byte
}

// codec passes checks through as bytes, and leaves health and reflection to the stock codec.
type codec struct{ encoding.CodecV2 }

func (c codec) Unmarshal(data mem.BufferSlice, into any) error {
	if call, ok := into.(*wireCall); ok {
		call.request = data.MaterializeToBuffer(&pool)
		return nil
	}
	return c.CodecV2.Unmarshal(data, into)
}

func (c codec) Marshal(from any) (mem.BufferSlice, error) {
	if call, ok := from.(*wireCall); ok {
		call.buffers[0] = &call.reply
		return call.buffers[:], nil
	}
	return c.CodecV2.Marshal(from)
}
