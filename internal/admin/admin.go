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
	// Status says how the server is, but for its Policy and Overrides.
	Status func() Status
	Token  string // empty: none is asked for, which only loopback may do
	Audit  *zap.Logger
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
			http.MethodPost, "/v1/overrides/import", "Set every override in a CSV file of up to 128 MiB, or none",
			reflect.TypeFor[ImportQuery](), reflect.TypeFor[Imported](), answer(MaxCSVBytes, fromQuery[ImportQuery], a.importOverrides),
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
	// Not pprof's whole index, whose cmdline would show a store's password.
	private.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	for _, name := range []string{"heap", "allocs", "goroutine"} {
		private.Handle("GET /debug/pprof/"+name, pprof.Handler(name))
	}

	files, _ := fs.Sub(page, "page") // the directory is embedded
	mux := http.NewServeMux()
	mux.Handle("/", http.FileServerFS(files))
	mux.Handle("/v1/", a.guard(private))
	mux.Handle("/debug/", a.guard(private))
	return confine(mux)
}
