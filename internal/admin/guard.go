package admin

import (
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// withSecurityHeaders lets the status page load only its own files, and stops other sites from framing it.
func withSecurityHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'; form-action 'none'; base-uri 'none'")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// guard admits only the operator. With no token, that is anyone on this machine,
// except another website that is open in their browser. Such a site gives itself
// away by its Origin header, or by its Host header if it uses DNS rebinding.
func (a *API) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case fromAnotherSite(r):
			reply(w, http.StatusForbidden, APIError{Message: "another site may not use the admin port; open its own page"})
		case a.Token == "" && !hasLoopbackHost(r):
			const message = "with no token, the admin port answers only to localhost and loopback addresses; use one, or set --admin-token"
			reply(w, http.StatusForbidden, APIError{Message: message})
		case a.Token != "" && !hasToken(r, a.Token):
			const message = "the admin token is missing or wrong; set EXTAUTHZ_ADMIN_TOKEN to the server's"
			w.Header().Set("WWW-Authenticate", "Bearer")
			reply(w, http.StatusUnauthorized, APIError{Message: message})
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func hasToken(r *http.Request, want string) bool {
	got := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	return subtle.ConstantTimeCompare([]byte(got), []byte(want)) == 1
}

func hasLoopbackHost(r *http.Request) bool {
	target := url.URL{Host: r.Host}
	return IsLoopback(target.Hostname())
}

func fromAnotherSite(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	if site != "" && site != "same-origin" && site != "none" {
		return true
	}
	origin := r.Header.Get("Origin")
	if origin == "" {
		return false
	}
	_, originHost, _ := strings.Cut(origin, "://")
	return originHost != r.Host
}

// IsLoopback reports whether a host, with no port, is this machine's loopback.
func IsLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || address.IsLoopback()
}
