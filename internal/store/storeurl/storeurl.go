// Package storeurl parses the URL of a store. Its errors and URL.String never
// contain a password, so they are safe to log.
package storeurl

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// URL is a store's URL. The store takes the parameters that it knows, and
// NoneLeft then reports the others.
type URL struct {
	Scheme string
	User   *url.Userinfo // may be nil
	Host   string        // one or several, with commas between
	Path   string
	Query  url.Values

	text  string   // as it was written
	known []string // the parameters that Take was asked for
}

// urlPattern splits a URL. Unlike url.Parse, it accepts a list of hosts.
var urlPattern = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+]*):` + // the scheme
	`(?://(?:([^/?#]*)@)?([^/?#]*))?` + // the login and the hosts, if there is a "//"
	`([^?]*)` + // the path
	`(?:\?(.*))?$`) // the query

const (
	hostNamePattern = `[\w.-]+|\[[\w:.%]+\]`                                       // a name, an IPv4 address, or an IPv6 address in brackets
	portPattern     = `[0-5]?\d{1,4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5]` // 0 to 65535
)

var hostPattern = regexp.MustCompile(`^(` + hostNamePattern + `)(:(` + portPattern + `))?$`)

// keepLiteral escapes what url.ParseQuery would misread in a password: it takes
// a plus for a space, as in a web form, and refuses a semicolon.
var keepLiteral = strings.NewReplacer("+", "%2B", ";", "%3B")

var errNeedsEscaping = errors.New("it cannot be read; in a user or password, write / ? # @ % and a space as %2F %3F %23 %40 %25 and %20")

// Parse splits text into its parts. It leaves the scheme, path and parameters for the store to check.
func Parse(text string) (*URL, error) {
	parts := urlPattern.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return nil, errors.New("it is not a URL; write one such as redis://HOST:6379 or memory: with its colon")
	}
	u := &URL{
		Scheme: strings.ToLower(parts[1]),
		Host:   parts[3],
		Path:   parts[4],
		text:   parts[0],
	}
	login := parts[2]
	rawQuery := parts[5]

	// An @ or # after the hosts suggests that an unescaped password cut the login
	// short. What looks like a host would then be part of the password.
	if u.Host != "" && strings.ContainsAny(u.Path+rawQuery, "@#") {
		return nil, errNeedsEscaping
	}
	query, err := url.ParseQuery(keepLiteral.Replace(rawQuery))
	if err != nil {
		return nil, errNeedsEscaping
	}
	u.Query = query
	if login != "" {
		// The standard library decodes a login only as part of a URL.
		withLogin, err := url.Parse("//" + login + "@host")
		if err != nil {
			return nil, errNeedsEscaping
		}
		u.User = withLogin.User
	}
	// More servers may be given as ?addr=HOST:PORT.
	for _, host := range u.Query["addr"] {
		u.Host += "," + host
	}
	u.Query.Del("addr")
	if u.Host != "" && slices.ContainsFunc(strings.Split(u.Host, ","), isMalformedHost) {
		return nil, errors.New("a server is not HOST or HOST:PORT; a login goes before it, as USER:PASSWORD@HOST")
	}
	return u, nil
}

func isMalformedHost(host string) bool { return !hostPattern.MatchString(host) }

// String names the store, without its login and query.
func (u *URL) String() string {
	if u.Host != "" {
		return u.Scheme + "://" + u.Host
	}
	return u.Scheme + ":"
}

// WithSecrets returns the URL as it was written, for a driver that reads it itself.
func (u *URL) WithSecrets() string { return u.Scheme + u.text[len(u.Scheme):] }

// Addresses returns each host with its port.
func (u *URL) Addresses(defaultPort string) []string {
	addresses := strings.Split(u.Host, ",")
	for i, host := range addresses {
		if _, _, err := net.SplitHostPort(host); err != nil {
			addresses[i] = host + ":" + defaultPort
		}
	}
	return addresses
}

// Take returns a parameter's value, and marks the parameter as known.
func (u *URL) Take(name string) string {
	u.known = append(u.known, name)
	return u.Query.Get(name)
}

// NoneLeft returns an error if the URL has a parameter that Take was never asked for.
func (u *URL) NoneLeft() error {
	for _, name := range slices.Sorted(maps.Keys(u.Query)) {
		if !slices.Contains(u.known, name) {
			return u.unknownParameterError(name)
		}
	}
	return nil
}

func (u *URL) unknownParameterError(name string) error {
	if len(u.known) == 0 {
		return fmt.Errorf("%s takes no parameters; remove them", u.Scheme)
	}
	known := strings.Join(u.known, ", ")
	if u.Query.Get(name) == "" {
		// The name is not shown, because it may be the end of a password that has an & in it.
		return fmt.Errorf("a parameter has no value; in a password, write & as %%26. %s takes %s", u.Scheme, known)
	}
	return fmt.Errorf("%q is not a parameter; %s takes %s", name, u.Scheme, known)
}
