package admin

import (
	"errors"
	"fmt"
	"net/http"

	"extauthz/internal/diagnostic"
	"extauthz/internal/engine"
	"extauthz/internal/override"
)

// APIError is the body of every failure.
type APIError struct {
	Message string          `json:"error"`
	Lines   diagnostic.List `json:"lines,omitempty" jsonschema_description:"The bad lines of a file."`

	status int
}

func (e *APIError) Error() string {
	if len(e.Lines) > 0 {
		return e.Message + "\n" + e.Lines.String()
	}
	return e.Message
}

// toAPIError chooses the HTTP status for an operation's error.
func toAPIError(err error) *APIError {
	var apiErr *APIError
	var tooLarge *http.MaxBytesError
	switch {
	case errors.As(err, &apiErr):
		return apiErr
	case errors.As(err, &tooLarge):
		message := fmt.Sprintf("the body is larger than %d MiB; send less at a time", tooLarge.Limit>>20)
		return &APIError{Message: message, status: http.StatusRequestEntityTooLarge}
	case errors.Is(err, engine.ErrStore):
		return &APIError{Message: err.Error(), status: http.StatusServiceUnavailable}
	case errors.Is(err, override.ErrNotFound):
		return &APIError{Message: err.Error(), status: http.StatusNotFound}
	}
	return &APIError{Message: err.Error(), status: http.StatusBadRequest}
}

func replyError(w http.ResponseWriter, err error) {
	apiErr := toAPIError(err)
	reply(w, apiErr.status, apiErr)
}
