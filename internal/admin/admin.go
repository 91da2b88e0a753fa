// Package admin is the admin port: an HTTP API to look at and change a running
// server, the status page on top of it, and the client that the commands use.
package admin

import (
	"embed"
	"io/fs"
	"net/http"
	"net/http/pprof"
	"reflect"
	"strings"

	"go.uber.org/zap"

	"extauthz/internal/engine"
	"extauthz/internal/override"
	"extauthz/internal/top"
)

const (
	maxJSONBytes = 1 << 20
	// MaxCSVBytes is the size of the largest file of overrides.
	MaxCSVBytes = 128 << 20
)

//go:embed page
var page embed.FS

// API is what the admin port looks at and changes.
type API struct {
	Engine *engine.Engine
	Top    *top.Tracker
	// Overrides is nil if the store cannot hold them, and NoOverrides then says why.
	Overrides   *override.Registry
	NoOverrides error
	// Status returns the server's status. The API fills in its Policy and Overrides fields.
	Status func() Status
	// Token is the bearer token that requests must carry. It may be empty only on a local address.
	Token string
	// Audit is the log of the changes that are made through the API.
	Audit *zap.Logger
}

// audit logs a change. One that failed may still have been made, in whole or in part.
func (a *API) audit(r *http.Request, what string, err error, fields ...zap.Field) {
	if err != nil {
		what = "not confirmed: " + what
	}
	fields = append(fields, zap.String("from", r.RemoteAddr), zap.Error(err))
	a.Audit.Info(what, fields...)
}

func (a *API) endpoints() []endpoint {
	return []endpoint{
		get("/v1/status", "How this replica, its policy and its stores are", a.status),
		get("/v1/top", "The heaviest and most refused callers on this replica, and its traffic over time", a.top),
		post("/v1/usage", "How a caller's counts stand. It spends nothing, and is a POST to keep callers out of URLs", a.usage),
		post("/v1/reset", "Forget a caller's counts, on every replica", a.reset),
		get("/v1/overrides", "List the overrides", a.listOverrides),
		post("/v1/overrides", "Set an override", a.setOverride),
		post("/v1/overrides/remove", "Remove an override", a.removeOverride),
		{
			method:   http.MethodPost,
			path:     "/v1/overrides/import",
			summary:  "Set every override in a CSV file of up to 128 MiB, or none",
			request:  reflect.TypeFor[ImportQuery](),
			response: reflect.TypeFor[Imported](),
			serve:    jsonHandler(MaxCSVBytes, fromQuery[ImportQuery], a.importOverrides),
		},
	}
}

// Handler serves the admin port.
func (a *API) Handler() http.Handler {
	private := http.NewServeMux()
	for _, e := range a.endpoints() {
		if a.Overrides == nil && strings.HasPrefix(e.path, "/v1/overrides") {
			e.serve = a.refuseOverrides
		}
		private.HandleFunc(e.method+" "+e.path, e.serve)
	}
	// Only some of pprof's pages are served, because its cmdline page would show a store's password.
	private.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	for _, name := range []string{"heap", "allocs", "goroutine"} {
		private.Handle("GET /debug/pprof/"+name, pprof.Handler(name))
	}

	files, _ := fs.Sub(page, "page") // The directory is embedded, so this cannot fail.
	mux := http.NewServeMux()
	mux.Handle("/", http.FileServerFS(files))
	mux.Handle("/v1/", a.guard(private))
	mux.Handle("/debug/", a.guard(private))
	return withSecurityHeaders(mux)
}
