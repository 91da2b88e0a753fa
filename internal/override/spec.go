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
	Caller  string `json:"caller" jsonschema_description:"One fact, such as user=alice."`
	Rate    string `json:"rate,omitempty" jsonschema_description:"N/period, unlimited, or 0/s to block."`
	Scope   string `json:"scope,omitempty" jsonschema_description:"Default: every scope, as one count."`
	For     string `json:"for,omitempty" jsonschema_description:"How long it lasts, such as 90m or 7d. Default: until it is removed."`
	Expires string `json:"expires,omitempty" jsonschema_description:"When it ends, in RFC 3339; in place of for."`
}

// SpecOf words an override.
func SpecOf(o scope.Override) Spec {
	spec := Spec{Caller: o.Caller.String(), Rate: o.Rate.String(), Scope: o.Scope}
	if o.Expires != 0 {
		spec.Expires = time.UnixMicro(int64(o.Expires)).UTC().Format(time.RFC3339)
	}
	return spec
}

// Parse checks the spec against a policy. A secret value does not outlive it.
func (s Spec) Parse(policy *scope.Policy, now time.Time) (o scope.Override, err error) {
	if o.Caller, err = policy.ParseCaller(s.Caller); err != nil {
		return o, err
	}
	if o.Rate, err = throttle.ParseRate(s.Rate); err != nil {
		return o, err
	}
	o.Caller, o.Scope = policy.Shown(o.Caller), s.Scope
	o.Expires, err = s.checkReach(policy, now)
	return o, err
}

// checkReach checks where and how long the override holds, and returns its end.
func (s Spec) checkReach(policy *scope.Policy, now time.Time) (expires throttle.Micros, err error) {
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
	switch {
	case s.For != "" && s.Expires != "":
		return 0, errors.New("it has both for and expires; keep one")
	case s.For != "":
		period, err := throttle.ParsePeriod(s.For)
		return throttle.Micros(now.UnixMicro()) + period.Length(), err
	case s.Expires == "":
		return 0, nil
	}
	text := s.Expires
	if len(text) > len(time.DateOnly) && text[len(time.DateOnly)] == 'T' {
		text = strings.Replace(text, "T", " ", 1)
	}
	for _, layout := range timeLayouts {
		if at, err := time.Parse(layout, text); err == nil && at.After(now) {
			return throttle.Micros(at.UnixMicro()), nil
		} else if err == nil {
			return 0, fmt.Errorf("it expired at %s; give a later time, or leave it out", s.Expires)
		}
	}
	return 0, fmt.Errorf("%.40q is not a time with its year first, and day and month are easily swapped; write it as 2027-03-31 or 2027-03-31T18:00:00Z", s.Expires)
}
