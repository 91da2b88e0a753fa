package authz

import (
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protowire"

	"extauthz/internal/engine"
	"extauthz/internal/reply"
)

// appendResponse appends the CheckResponse for a decision and its reply.
func appendResponse(response []byte, d *engine.Decision, r *reply.Reply) []byte {
	w := writer(response)
	if r.Code == codes.OK {
		w.allowed(r)
	} else {
		w.denied(r)
	}
	metadata := w.open(responseMetadata)
	w.structEntry("scope", d.Scope)
	w.structEntry("verdict", d.Verdict.String())
	w.close(metadata)
	return w
}

func (w *writer) allowed(r *reply.Reply) {
	w.text(responseStatus, "") // an empty status is OK
	ok := w.open(responseOK)
	w.headers(okHeaders, r.Headers)
	w.close(ok)
}

func (w *writer) denied(r *reply.Reply) {
	// Any code but OK denies the request. The client sees only the HTTP status.
	status := w.open(responseStatus)
	w.varint(statusCode, uint64(r.Code))
	w.close(status)

	denied := w.open(responseDenied)
	httpStatus := w.open(deniedStatus)
	w.varint(httpStatusCode, uint64(r.Status))
	w.close(httpStatus)
	w.headers(deniedHeaders, r.Headers)
	w.bytes(deniedBody, r.Body)
	w.close(denied)
}

// headers writes each header in the one way that every version of Envoy
// honours: in value, with append unset, and replacing the application's own.
func (w *writer) headers(list protowire.Number, headers []reply.Header) {
	for _, h := range headers {
		option := w.open(list)
		header := w.open(optionHeader)
		w.text(headerKey, h.Name)
		w.bytes(headerValue, h.Value)
		w.close(header)
		w.varint(optionAction, uint64(corev3.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD))
		w.close(option)
	}
}

func (w *writer) structEntry(key, text string) {
	entry := w.open(structFields)
	w.text(entryKey, key)
	value := w.open(entryValue)
	w.text(valueString, text)
	w.close(value)
	w.close(entry)
}
