package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"

	"extauthz/internal/diagnostic"
	"extauthz/internal/engine"
	"extauthz/internal/override"
)

// An endpoint is one operation. page/openapi.json is generated from these.
type endpoint struct {
	method, path, summary string
	request, response     reflect.Type // the request is in the query if its name ends with Query
	serve                 http.HandlerFunc
}

// noQuery is the query of an operation that takes none.
type noQuery struct{}

// APIError is the body of every failure.
type APIError struct {
	Message string          `json:"error"`
	Lines   diagnostic.List `json:"lines,omitempty" jsonschema_description:"The bad lines of a file."`

	status int
}

func (p *APIError) Error() string {
	if len(p.Lines) > 0 {
		return p.Message + "\n" + p.Lines.String()
	}
	return p.Message
}

func problemOf(err error) *APIError {
	var problem *APIError
	var tooLarge *http.MaxBytesError
	switch {
	case errors.As(err, &problem):
		return problem
	case errors.As(err, &tooLarge):
		return &APIError{Message: fmt.Sprintf("the body is larger than %d MiB; send less at a time", tooLarge.Limit>>20), status: http.StatusRequestEntityTooLarge}
	case errors.Is(err, engine.ErrStore):
		return &APIError{Message: err.Error(), status: http.StatusServiceUnavailable}
	case errors.Is(err, override.ErrNotFound):
		return &APIError{Message: err.Error(), status: http.StatusNotFound}
	}
	return &APIError{Message: err.Error(), status: http.StatusBadRequest}
}

func reply[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the client has gone
}

func get[In, Out any](path, summary string, do func(*http.Request, In) (Out, error)) endpoint {
	return endpoint{http.MethodGet, path, summary, reflect.TypeFor[In](), reflect.TypeFor[Out](), answer(maxJSONBytes, fromQuery[In], do)}
}

func post[In, Out any](path, summary string, do func(*http.Request, In) (Out, error)) endpoint {
	return endpoint{http.MethodPost, path, summary, reflect.TypeFor[In](), reflect.TypeFor[Out](), answer(maxJSONBytes, fromBody[In], do)}
}

func answer[In, Out any](maxBytes int64, read func(*http.Request) (In, error), do func(*http.Request, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxBytes)
		var in In
		var out Out
		err := error(&http.MaxBytesError{Limit: maxBytes})
		if r.ContentLength <= maxBytes {
			in, err = read(r)
		}
		if err == nil {
			out, err = do(r, in)
		}
		if err != nil {
			reply(w, problemOf(err).status, problemOf(err))
			return
		}
		reply(w, http.StatusOK, out)
	}
}

func fromBody[In any](r *http.Request) (In, error) { return decode[In](r.Body) }

func decode[In any](body io.Reader) (in In, err error) {
	decoder := json.NewDecoder(body)
	decoder.DisallowUnknownFields() // a misspelt scope would widen a reset or a block
	if err = decoder.Decode(&in); err != nil {
		err = fmt.Errorf("the request cannot be read: %w; see /openapi.json", err)
	}
	return in, err
}

// fromQuery reads the query by the same tags as a body.
func fromQuery[In any](r *http.Request) (In, error) {
	fields := map[string]string{}
	for name, values := range r.URL.Query() {
		fields[name] = values[0]
	}
	encoded, _ := json.Marshal(fields) // strings always encode
	return decode[In](bytes.NewReader(encoded))
}
