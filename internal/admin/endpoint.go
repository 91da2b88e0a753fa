package admin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"reflect"
)

// An endpoint is one operation. page/openapi.json is generated from these.
type endpoint struct {
	method  string
	path    string
	summary string
	// request is documented as query parameters if the type's name ends with Query, and otherwise as a JSON body.
	request  reflect.Type
	response reflect.Type
	serve    http.HandlerFunc
}

// noQuery is the query of an operation that takes none.
type noQuery struct{}

func reply[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // This fails only if the client has gone.
}

// get makes an endpoint that reads its request from the URL's query.
func get[In, Out any](path, summary string, do func(*http.Request, In) (Out, error)) endpoint {
	return newEndpoint(http.MethodGet, path, summary, fromQuery[In], do)
}

// post makes an endpoint that reads its request from a JSON body.
func post[In, Out any](path, summary string, do func(*http.Request, In) (Out, error)) endpoint {
	return newEndpoint(http.MethodPost, path, summary, fromBody[In], do)
}

// requestReader decodes the input of an operation.
type requestReader[In any] func(*http.Request) (In, error)

func newEndpoint[In, Out any](method, path, summary string, read requestReader[In], do func(*http.Request, In) (Out, error)) endpoint {
	return endpoint{
		method:   method,
		path:     path,
		summary:  summary,
		request:  reflect.TypeFor[In](),
		response: reflect.TypeFor[Out](),
		serve:    jsonHandler(maxJSONBytes, read, do),
	}
}

// jsonHandler reads a request of at most maxBytes, passes it to do, and writes the result or the error as JSON.
func jsonHandler[In, Out any](maxBytes int64, read requestReader[In], do func(*http.Request, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxBytes)
		// A body that declares too large a size is refused before any of it is read.
		if r.ContentLength > maxBytes {
			replyError(w, &http.MaxBytesError{Limit: maxBytes})
			return
		}
		in, err := read(r)
		if err != nil {
			replyError(w, err)
			return
		}
		out, err := do(r, in)
		if err != nil {
			replyError(w, err)
			return
		}
		reply(w, http.StatusOK, out)
	}
}

func fromBody[In any](r *http.Request) (In, error) { return decode[In](r.Body) }

func decode[In any](body io.Reader) (In, error) {
	decoder := json.NewDecoder(body)
	// If a misspelt "scope" were ignored, a reset or a block would apply to every scope.
	decoder.DisallowUnknownFields()
	var in In
	if err := decoder.Decode(&in); err != nil {
		return in, fmt.Errorf("the request cannot be read: %w; see /openapi.json", err)
	}
	return in, nil
}

// fromQuery converts the query to JSON first, so that the same struct tags serve queries and bodies.
func fromQuery[In any](r *http.Request) (In, error) {
	fields := map[string]string{}
	for name, values := range r.URL.Query() {
		fields[name] = values[0]
	}
	encoded, _ := json.Marshal(fields) // Strings always encode.
	return decode[In](bytes.NewReader(encoded))
}
