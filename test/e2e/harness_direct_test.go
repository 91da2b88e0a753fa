package e2e

// The harness: commands and checks that reach extauthz without Envoy.

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"extauthz/test/rig"
)

// command runs extauthz to its end, checks its exit code, and returns what it printed.
func command(r *rig.Rig, exit int, args ...string) string {
	r.Helper()
	process := r.Start(r.Binary(), args...)
	equal(r, fmt.Sprint("the exit code of ", args), process.Wait(), exit)
	return process.Log()
}

// failsToStart checks that "extauthz serve" exits with 1, and returns what it said.
func failsToStart(r *rig.Rig, args ...string) string {
	r.Helper()
	server := r.Start(r.Binary(), append([]string{"serve", "--listen", r.Addr(), "--metrics-listen", "off", "--admin-listen", "off"}, args...)...)
	equal(r, "exit code", server.Wait(), 1)
	lacks(r, server.Log(), "goroutine ")
	return server.Log()
}

// operate runs a command against a replica, which must succeed, and returns its output with single spaces.
func operate(r *rig.Rig, replica *rig.Extauthz, args ...string) string {
	r.Helper()
	return regexp.MustCompile(` +`).ReplaceAllString(command(r, 0, append(args, "--admin", replica.AdminAddr)...), " ")
}

func operateJSON[T any](r *rig.Rig, replica *rig.Extauthz, args ...string) (answer T) {
	r.Helper()
	r.Must(json.Unmarshal([]byte(command(r, 0, append(args, "--json", "--admin", replica.AdminAddr)...)), &answer))
	return answer
}

// connectionFrom encodes the check that Envoy's network filter makes for a TCP connection.
func connectionFrom(r *rig.Rig, ip string) []byte {
	r.Helper()
	peer := &corev3.Address{Address: &corev3.Address_SocketAddress{SocketAddress: &corev3.SocketAddress{Address: ip}}}
	encoded, err := proto.Marshal(&authv3.CheckRequest{
		Attributes: &authv3.AttributeContext{Source: &authv3.AttributeContext_Peer{Address: peer}},
	})
	r.Must(err)
	return encoded
}

// check sends any bytes as a CheckRequest, and returns the HTTP status that Envoy would give.
// An RPC error fails the test, because Envoy would let that request through.
func check(r *rig.Rig, conn *grpc.ClientConn, encoded []byte) int {
	r.Helper()
	request, response := &emptypb.Empty{}, &authv3.CheckResponse{}
	request.ProtoReflect().SetUnknown(encoded) // unknown fields are sent as they are
	ctx, cancel := context.WithTimeout(context.Background(), rig.Patience)
	defer cancel()
	r.Must(conn.Invoke(ctx, "/envoy.service.auth.v3.Authorization/Check", request, response))
	if response.GetStatus().GetCode() == int32(codes.OK) {
		return http.StatusOK
	}
	return int(response.GetDeniedResponse().GetStatus().GetCode())
}
