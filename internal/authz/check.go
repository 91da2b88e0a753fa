package authz

import (
	"context"
	"fmt"
	"net/http"
	"runtime/debug"
	"sync"

	"extauthz/internal/engine"
	"extauthz/internal/scope"
	"extauthz/internal/sign"
)

// check is the working space of one check, kept from one to the next.
type check struct {
	request  request
	decision engine.Decision
}

var checks = sync.Pool{New: func() any { return new(check) }}

// Limit returns the Answer that has e decide. Whatever happens, it answers: an
// RPC error would let the request through a proxy that fails open.
// Unless trace is nil, it is told of each decision.
func Limit(e *engine.Engine, trace func(context.Context, *engine.Decision)) Answer {
	return func(ctx context.Context, wire, reply []byte) (answer []byte) {
		defer func() {
			if cause := recover(); cause != nil {
				e.Signs.Report(sign.Panic, fmt.Sprintf("%v\n%s", cause, debug.Stack()))
				answer = appendFault(reply, e, http.StatusInternalServerError, "The rate limiter failed on this request.")
			}
		}()
		if len(wire) > scope.MaxCheckBytes {
			e.Signs.Report(sign.CheckTooLarge, fmt.Sprintf("%d bytes", len(wire)))
			return appendFault(reply, e, http.StatusRequestEntityTooLarge, "The request is too large for the rate limiter.")
		}
		c, _ := checks.Get().(*check)
		if c.request.decode(wire) {
			deadline, _ := ctx.Deadline()
			e.Check(&c.request, deadline, &c.decision)
			if trace != nil {
				trace(ctx, &c.decision)
			}
			answer = appendReply(reply, &c.decision, !c.decision.Passed() && c.request.isGRPC())
		} else {
			e.Signs.Report(sign.MalformedCheck, "")
			answer = appendFault(reply, e, http.StatusBadRequest, "The check is not an ext_authz v3 CheckRequest.")
		}
		checks.Put(c)
		return answer
	}
}

// appendFault answers a check that the engine could not decide.
func appendFault(reply []byte, e *engine.Engine, status int, detail string) []byte {
	var d engine.Decision
	e.Reject(scope.Fault{Status: status, Detail: detail}, &d)
	return appendReply(reply, &d, false)
}
