// Package storeurl reads the URL of a store. Neither its errors nor a URL's
// String ever hold a password.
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

	text  string
	known []string
}

// shape is scheme, then login and hosts if there is a "//", then path and query.
var shape = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+]*):(?://(?:([^/?#]*)@)?([^/?#]*))?([^?]*)(?:\?(.*))?$`)

// keepLiteral escapes what url.ParseQuery would misread in a password: it takes
// a plus for a space, as in a web form, and refuses a semicolon.
var keepLiteral = strings.NewReplacer("+", "%2B", ";", "%3B")

var errEncode = errors.New("it cannot be read; in a user or password, write / ? # @ % and a space as %2F %3F %23 %40 %25 and %20")

// Parse reads text.
func Parse(text string) (*URL, error) {
	parts := shape.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return nil, errors.New("it is not a URL; write one such as redis://HOST:6379 or memory: with its colon")
	}
	login, path, query := parts[2], parts[4], parts[5]
	u := &URL{Scheme: strings.ToLower(parts[1]), Host: parts[3], Path: path, text: parts[0]}
	// An @ after the hosts means that they are really part of a password.
	if u.Host != "" && strings.ContainsAny(path+query, "@#") {
		return nil, errEncode
	}
	var err error
	if u.Query, err = url.ParseQuery(keepLiteral.Replace(query)); err != nil {
		return nil, errEncode
	}
	if login != "" {
		withLogin, err := url.Parse("//" + login + "@host")
		if err != nil {
			return nil, errEncode
		}
		u.User = withLogin.User
	}
	for _, host := range u.Query["addr"] {
		u.Host += "," + host
	}
	u.Query.Del("addr")
	if u.Host != "" && slices.ContainsFunc(strings.Split(u.Host, ","), malformedHost) {
		return nil, errors.New("a server is not HOST or HOST:PORT; a login goes before it, as USER:PASSWORD@HOST")
	}
	return u, nil
}

var hostShape = regexp.MustCompile(`^([\w.-]+|\[[\w:.%]+\])(:([0-5]?\d{1,4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5]))?$`)

func malformedHost(host string) bool { return !hostShape.MatchString(host) }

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

// NoneLeft reports a parameter that has not been taken.
func (u *URL) NoneLeft() error {
	for _, name := range slices.Sorted(maps.Keys(u.Query)) {
		switch {
		case slices.Contains(u.known, name):
		case len(u.known) == 0:
			return fmt.Errorf("%s takes no parameters; remove them", u.Scheme)
		case u.Query.Get(name) == "": // it may be the tail of a password with an & in it
			return fmt.Errorf("a parameter has no value; in a password, write & as %%26. %s takes %s", u.Scheme, strings.Join(u.known, ", "))
		default:
			return fmt.Errorf("%q is not a parameter; %s takes %s", name, u.Scheme, strings.Join(u.known, ", "))
		}
	}
	return nil
}
