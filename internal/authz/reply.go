package authz

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"

	"extauthz/internal/engine"
	"extauthz/internal/throttle"
)

// appendReply appends the CheckResponse for a decision.
func appendReply(reply []byte, d *engine.Decision, grpcCaller bool) []byte {
	w := writer(reply)
	status := w.open(responseStatus)
	if d.Passed() {
		w.close(status)
		ok := w.open(responseOK)
		headers{&w, okHeaders}.describeLimits(d)
		w.close(ok)
	} else {
		// Any code but OK denies, and the client sees only the HTTP status.
		w.varint(statusCode, uint64(denialCode(d.Status)))
		w.close(status)
		w.denial(d, grpcCaller)
	}
	metadata := w.open(responseMetadata)
	w.structText("scope", d.Scope)
	w.structText("verdict", d.Verdict.String())
	w.close(metadata)
	return w
}

func denialCode(status int) codes.Code {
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

// denialBody is the JSON body of every denial.
type denialBody struct {
	Detail     string `json:"detail"`
	Scope      string `json:"scope"`
	RetryAfter *int64 `json:"retry_after"` // null when no wait is known to help
}

func (w *writer) denial(d *engine.Decision, grpcCaller bool) {
	denied := w.open(responseDenied)
	status := w.open(deniedStatus)
	if grpcCaller {
		w.varint(httpStatusCode, http.StatusOK)
	} else {
		w.varint(httpStatusCode, uint64(d.Status))
	}
	w.close(status)

	body, retryAfter := denialBody{Detail: d.Fault.Detail, Scope: d.Scope}, int64(0)
	switch {
	case d.Status == http.StatusServiceUnavailable:
		retryAfter = 1
	case d.Status != http.StatusTooManyRequests:
	case d.Deciding.Limit.N == 0:
		// Even a block that expires promises no time: the counts behind it may be full.
		body.Detail = "This request is blocked."
	case d.Deciding.Retry == throttle.Never:
		body.Detail = "This request is more than the rate limit allows, so waiting will not help."
	default:
		retryAfter = d.Deciding.Retry.Seconds()
		body.Detail = "Too many requests. Try again in " + strconv.FormatInt(retryAfter, 10) + " s."
	}

	h := headers{w, deniedHeaders}
	if !grpcCaller {
		h.text("content-type", "application/json")
	}
	if retryAfter > 0 {
		body.RetryAfter = &retryAfter
		h.number("retry-after", retryAfter)
	}
	if grpcCaller {
		// Envoy would turn 429 into UNAVAILABLE, which clients and meshes retry.
		h.number("grpc-status", int64(denialCode(d.Status)))
	}
	h.describeLimits(d)

	encoded, _ := json.Marshal(body) // it has only strings and a number
	if grpcCaller {
		// A gRPC error is a 200 with no body. Envoy's grpc_web filter would
		// replace the grpc-status of any other reply.
		h.text("grpc-message", strings.ReplaceAll(string(encoded), "%", "%25"))
	} else {
		w.text(deniedBody, string(encoded))
	}
	w.close(denied)
}

func (w *writer) structText(key, text string) {
	entry := w.open(structFields)
	w.text(entryKey, key)
	value := w.open(entryValue)
	w.text(valueString, text)
	w.close(value)
	w.close(entry)
}
