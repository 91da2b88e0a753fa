// Package reply works out what a client is told of a decision: the status, the
// headers and the body. A protocol only puts those into its own messages.
package reply

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"

	"extauthz/internal/engine"
	"extauthz/internal/scope"
	"extauthz/internal/throttle"
)

// Reply is the answer for one client. It can be used for request after request.
type Reply struct {
	// Code is OK if the request passes. Then only Headers are sent, beside the application's own.
	Code codes.Code
	// Status is the HTTP status of a denial.
	Status  int
	Headers []Header
	Body    []byte

	// values holds the bytes of the headers' values, so that they need no allocation each.
	values []byte
}

// Header has a lower-case name. It replaces the application's header of that name.
type Header struct {
	Name  string
	Value []byte
}

// Build works out the reply to req. req is nil if the request could not be read.
func (r *Reply) Build(d *engine.Decision, req scope.Request) {
	*r = Reply{Headers: r.Headers[:0], values: r.values[:0]}
	if d.Passed() {
		r.describeLimits(d)
		return
	}

	r.Code = codeOf(d.Status)
	r.Status = d.Status
	body := denialOf(d)
	encoded, _ := json.Marshal(body) // it has only strings and a number
	grpcCaller := isGRPC(req)
	if !grpcCaller {
		r.addText("content-type", "application/json")
		r.Body = encoded
	}
	if body.RetryAfter != nil {
		r.addNumber("retry-after", *body.RetryAfter)
	}
	if grpcCaller {
		// A gRPC error is a 200 with no body. Envoy would turn a 429 into
		// UNAVAILABLE, which clients and meshes retry.
		r.Status = http.StatusOK
		r.addNumber("grpc-status", int64(r.Code))
		r.addText("grpc-message", strings.ReplaceAll(string(encoded), "%", "%25"))
	}
	r.describeLimits(d)
}

// isGRPC is also true for gRPC-Web.
func isGRPC(req scope.Request) bool {
	if req == nil {
		return false
	}
	contentType, _ := req.Header("content-type")
	return strings.HasPrefix(contentType, "application/grpc")
}

func codeOf(status int) codes.Code {
	switch status {
	case http.StatusTooManyRequests:
		return codes.ResourceExhausted
	case http.StatusServiceUnavailable:
		return codes.Unavailable
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge:
		return codes.InvalidArgument
	}
	return codes.Internal
}

// denial is the JSON body of every denial.
type denial struct {
	Detail     string `json:"detail"`
	Scope      string `json:"scope"`
	RetryAfter *int64 `json:"retry_after"` // null if no wait is known to help
}

func denialOf(d *engine.Decision) denial {
	body := denial{Detail: d.Detail, Scope: d.Scope}
	if d.Status == http.StatusServiceUnavailable {
		body.RetryAfter = new(int64(1))
	}
	if d.Status != http.StatusTooManyRequests {
		return body
	}

	switch {
	case d.Deciding.Limit.Blocks():
		// Even a block that expires promises no time, since the counts behind it may be full.
		body.Detail = "This request is blocked."
	case d.Deciding.Retry == throttle.Never:
		body.Detail = "This request is more than the rate limit allows, so waiting will not help."
	default:
		seconds := d.Deciding.Retry.Seconds()
		body.RetryAfter = &seconds
		body.Detail = "Too many requests. Try again in " + strconv.FormatInt(seconds, 10) + " s."
	}
	return body
}

func (r *Reply) addText(name, value string) {
	start := len(r.values)
	r.values = append(r.values, value...)
	r.Headers = append(r.Headers, Header{name, r.values[start:]})
}

func (r *Reply) addNumber(name string, value int64) {
	start := len(r.values)
	r.values = strconv.AppendInt(r.values, value, 10)
	r.Headers = append(r.Headers, Header{name, r.values[start:]})
}
