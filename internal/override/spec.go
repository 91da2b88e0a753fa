package override

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"extauthz/internal/scope"
	"extauthz/internal/throttle"
)

// Spec is an override as an operator writes it.
type Spec struct {
	Caller  string `json:"caller" jsonschema_description:"One identity, such as user=alice."`
	Rate    string `json:"rate,omitempty" jsonschema_description:"N/period, unlimited, or 0/s to block."`
	Scope   string `json:"scope,omitempty" jsonschema_description:"Default: every scope, as one count."`
	For     string `json:"for,omitempty" jsonschema_description:"How long it lasts, such as 90m or 7d. Default: until it is removed."`
	Expires string `json:"expires,omitempty" jsonschema_description:"When it ends, in RFC 3339; in place of for."`
}

// SpecOf returns an override as an operator would write it.
func SpecOf(o scope.Override) Spec {
	spec := Spec{Caller: o.Caller.String(), Rate: o.Rate.String(), Scope: o.Scope}
	if o.Expires != 0 {
		spec.Expires = time.UnixMicro(int64(o.Expires)).UTC().Format(time.RFC3339)
	}
	return spec
}

// Parse checks the spec against a policy, and returns its override. If the caller's
// identity is secret, the override holds only a digest of its value.
func (s Spec) Parse(policy *scope.Policy, now time.Time) (scope.Override, error) {
	caller, err := policy.ParseCaller(s.Caller)
	if err != nil {
		return scope.Override{}, err
	}
	rate, err := throttle.ParseRate(s.Rate)
	if err != nil {
		return scope.Override{}, err
	}
	expires, err := s.checkScopeAndExpiry(policy, now)
	if err != nil {
		return scope.Override{}, err
	}
	return scope.Override{Caller: policy.Shown(caller), Scope: s.Scope, Rate: rate, Expires: expires}, nil
}

// checkScopeAndExpiry returns when the override expires, or zero if it never does.
func (s Spec) checkScopeAndExpiry(policy *scope.Policy, now time.Time) (expires throttle.Micros, err error) {
	if s.Scope != "" {
		if err := policy.CheckScope(s.Scope); err != nil {
			return 0, err
		}
	}
	return s.expiry(now)
}

// timeLayouts are ISO 8601 as databases and spreadsheets write it, and dates
// that name their month. One with no zone is UTC.
var timeLayouts = []string{
	"2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z07", "2006-01-02 15:04:05Z0700", "2006-01-02 15:04:05 UTC",
	time.DateTime, "2006-01-02 15:04", time.DateOnly, "2006/1/2", "2 Jan 2006", "2-Jan-2006", "Jan 2, 2006",
}

func (s Spec) expiry(now time.Time) (throttle.Micros, error) {
	if s.For != "" && s.Expires != "" {
		return 0, errors.New("it has both for and expires; keep one")
	}
	if s.For != "" {
		period, err := throttle.ParsePeriod(s.For)
		if err != nil {
			return 0, err
		}
		return throttle.Micros(now.UnixMicro()) + period.Length(), nil
	}
	if s.Expires == "" {
		return 0, nil
	}
	at, err := parseTime(s.Expires)
	if err != nil {
		return 0, err
	}
	if !at.After(now) {
		return 0, fmt.Errorf("it expired at %s; give a later time, or leave it out", s.Expires)
	}
	return throttle.Micros(at.UnixMicro()), nil
}

// parseTime reads a time in any of the timeLayouts.
func parseTime(text string) (time.Time, error) {
	// The layouts have a space between the date and the time, where RFC 3339 has a T.
	const dateLength = len(time.DateOnly)
	normalised := text
	if len(text) > dateLength && text[dateLength] == 'T' {
		normalised = strings.Replace(text, "T", " ", 1)
	}
	for _, layout := range timeLayouts {
		at, err := time.Parse(layout, normalised)
		if err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time with its year first, and day and month are easily swapped; "+
		"write it as 2027-03-31 or 2027-03-31T18:00:00Z", text)
}
