package policyfile

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"extauthz/internal/scope"
	"extauthz/internal/throttle"
)

// This file parses the kinds of value that several parts of a policy share.

var validName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_./-]{0,63}$`)

// checkName checks a name that the user chose. Names go into store keys, headers
// and metrics without escaping, so only a few characters are allowed.
func (c compiler) checkName(name text, what string, reserved ...string) {
	if name.Value == "" {
		return
	}
	if slices.Contains(reserved, name.Value) {
		c.fail(name.position, "%q is a reserved word, and cannot name %s; choose another name", name.Value, what)
	} else if !validName.MatchString(name.Value) {
		c.fail(name.position, "%.80q cannot name %s; use up to 64 letters, digits and _ . / -", name.Value, what)
	}
}

// parseChoice returns the choice that t matches, ignoring letter case.
// It returns "" if t is empty or matches none.
func (c compiler) parseChoice(t text, key string, choices ...string) string {
	value := strings.ToLower(t.Value)
	if value == "" || slices.Contains(choices, value) {
		return value
	}
	fix := c.list.Suggest(value, slices.Values(choices), "use one of its values")
	c.fail(t.position, "%s cannot be %.80q; %s", key, t.Value, fix)
	return ""
}

func (c compiler) parseBool(t text, key string) bool {
	switch strings.ToLower(t.Value) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off", "":
		return false
	}
	c.fail(t.position, "%s cannot be %.80q; write true or false", key, t.Value)
	return false
}

func (c compiler) parseInt(t text, key string, minimum, maximum int) int {
	n, err := strconv.Atoi(t.Value)
	if err != nil || n < minimum || n > maximum {
		c.fail(t.position, "%s cannot be %.80q; write a whole number from %d to %d", key, t.Value, minimum, maximum)
	}
	return n
}

func (c compiler) parseCost(t text) int64 {
	if t.Value == "" {
		return 0
	}
	cost, err := throttle.ParseAmount(t.Value)
	if err != nil {
		c.fail(t.position, "cost: %v", err)
	}
	return cost
}

func (c compiler) parseAddressRange(t text) (netip.Prefix, bool) {
	prefix, err := scope.ParseRange(t.Value)
	if err != nil {
		c.fail(t.position, "%.80q is not an address or a range; write one such as 192.0.2.7 or 10.0.0.0/8", t.Value)
	}
	return prefix, err == nil
}

// parseEnum returns the choice whose name t matches, or fallback if there is none.
func parseEnum[T fmt.Stringer](c compiler, t text, key string, choices []T, fallback T) T {
	var names []string
	for _, choice := range choices {
		names = append(names, choice.String())
	}
	index := slices.Index(names, c.parseChoice(t, key, names...))
	if index < 0 {
		return fallback
	}
	return choices[index]
}

func (c compiler) parseOnError(t text, fallback throttle.OnError) throttle.OnError {
	choices := []throttle.OnError{throttle.CountLocally, throttle.Allow, throttle.Deny}
	return parseEnum(c, t, "on_store_error", choices, fallback)
}

func (c compiler) parseAlgorithm(t text) throttle.Algorithm {
	choices := []throttle.Algorithm{throttle.Window, throttle.Allowance, throttle.Calendar}
	return parseEnum(c, t, "algorithm", choices, throttle.Unset)
}

// parseHeaderStyles returns fallback if the key is left out, or names no valid style.
func (c compiler) parseHeaderStyles(list []text, fallback scope.Styles) scope.Styles {
	if list != nil && len(list) == 0 {
		return 0 // "headers: []" asks for no headers.
	}
	var names []string
	for _, item := range splitCommas(list) {
		if name := c.parseChoice(item, "headers", scope.StyleNames...); name != "" {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return fallback
	}
	styles, err := scope.ParseStyles(strings.Join(names, ","))
	if err != nil {
		c.fail(list[0].position, "%v; remove none, or the other styles", err)
	}
	return styles
}

// splitCommas lets "a, b" stand for [a, b]. It drops empty items, which include
// those that the reader has already reported.
func splitCommas(list []text) []text {
	var items []text
	for _, item := range list {
		for part := range strings.SplitSeq(item.Value, ",") {
			value := strings.TrimSpace(part)
			if value != "" {
				items = append(items, text{item.position, value})
			}
		}
	}
	return items
}
