package authz

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	"extauthz/internal/engine"
	"extauthz/internal/reply"
	"extauthz/internal/scope"
	"extauthz/internal/symptom"
)

// check is the working space of one check. It is kept from one check to the next.
type check struct {
	request  request
	decision engine.Decision
	reply    reply.Reply
}

var checks = sync.Pool{New: func() any { return new(check) }}

var (
	tooLarge  = scope.Fault{Status: http.StatusRequestEntityTooLarge, Detail: "The request is too large for the rate limiter."}
	malformed = scope.Fault{Status: http.StatusBadRequest, Detail: "The check is not an ext_authz v3 CheckRequest."}
)

// AnswerBy returns the Answer that lets e decide. It never fails, since an RPC
// error would let the request through a proxy that fails open.
func AnswerBy(e *engine.Engine) Answer {
	return func(ctx context.Context, wire, buffer []byte) (response []byte) {
		c, _ := checks.Get().(*check)
		defer checks.Put(c)
		answered := e.Recover(func() { response = c.answer(ctx, e, wire, buffer) })
		if !answered {
			response = c.reject(ctx, e, engine.PanicFault, buffer)
		}
		return response
	}
}

func (c *check) answer(ctx context.Context, e *engine.Engine, wire, buffer []byte) []byte {
	if len(wire) > scope.MaxCheckBytes {
		e.Symptoms.Report(symptom.CheckTooLarge, fmt.Sprintf("%d bytes", len(wire)))
		return c.reject(ctx, e, tooLarge, buffer)
	}
	wellFormed := c.request.decode(wire)
	if !wellFormed {
		e.Symptoms.Report(symptom.MalformedCheck, "")
		return c.reject(ctx, e, malformed, buffer)
	}
	e.Check(ctx, &c.request, &c.decision)
	c.reply.Build(&c.decision, &c.request)
	return appendResponse(buffer, &c.decision, &c.reply)
}

func (c *check) reject(ctx context.Context, e *engine.Engine, fault scope.Fault, buffer []byte) []byte {
	e.Reject(ctx, fault, &c.decision)
	c.reply.Build(&c.decision, nil)
	return appendResponse(buffer, &c.decision, &c.reply)
}
