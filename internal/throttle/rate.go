package throttle

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// MaxN is the largest number of requests that a rate may name.
const MaxN = 1_000_000_000_000

// Rate is N requests in a period.
type Rate struct {
	N      int64
	Period Period
}

// Unlimited is the rate that refuses nothing and records nothing.
var Unlimited = Rate{N: -1}

// String spells the rate so that ParseRate reads it back.
func (r Rate) String() string {
	if r == Unlimited {
		return "unlimited"
	}
	return strconv.FormatInt(r.N, 10) + "/" + r.Period.String()
}

// MarshalText makes a rate a string in JSON.
func (r Rate) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads a rate as ParseRate does.
func (r *Rate) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRate(string(text))
	return err
}

var (
	// rateInWords matches "100 per day" and "100 daily". Its groups are the number,
	// the period after "per", and the adverb.
	rateInWords = regexp.MustCompile(`^([\d_,. ]*\d)\s*(?:(?i:per)\b(.*)|([A-Za-z]+(?i:ly)))$`)
	// severalRates finds a second rate after a unit, as in "10 per minute, 50 per hour".
	severalRates = regexp.MustCompile(`(?i)[a-z]\W+(and\W+)?\d[\d_,. ]*(/|per\b|[a-z]+ly\b)`)
	// groupedDigits matches a number with thousands separators: 1_000 or 1 000.
	groupedDigits = regexp.MustCompile(`^\d+(_\d+)+$|^\d{1,3}( \d{3})+$`)
)

// ParseRate reads "N/period", as in 100/10m, "5 per minute" or 1_000/day, and
// "unlimited". Its errors quote the text and say how to fix it.
func ParseRate(text string) (Rate, error) {
	singleSpaced := strings.Join(strings.Fields(text), " ")
	rate, err := parseRate(singleSpaced)
	if err != nil {
		return Rate{}, fmt.Errorf("%.80q is not a rate: %w", text, err)
	}
	return rate, nil
}

func parseRate(text string) (Rate, error) {
	if strings.EqualFold(text, "unlimited") || strings.EqualFold(text, "none") {
		return Unlimited, nil
	}
	if severalRates.MatchString(text) {
		return Rate{}, errors.New("it is more than one rate; write several rates as a list, such as [10/s, 1000/day]")
	}
	numberText, periodText, ok := splitRate(text)
	if !ok {
		return Rate{}, errors.New("it has no period; write a number and a period, such as 100/min, or unlimited")
	}
	if strings.Contains(periodText, "/") {
		return Rate{}, errors.New("it has more than one slash; write several rates as a list, such as [10/s, 1000/day]")
	}
	n, err := ParseAmount(strings.TrimSpace(numberText))
	if err != nil {
		return Rate{}, err
	}
	period, err := ParsePeriod(periodText)
	if err != nil {
		return Rate{}, err
	}
	return Rate{N: n, Period: period}, nil
}

// splitRate splits "100/day", "100 per day" or "100 daily" into its number and its period.
func splitRate(text string) (number, period string, ok bool) {
	if before, after, hasSlash := strings.Cut(text, "/"); hasSlash {
		return before, after, true
	}
	groups := rateInWords.FindStringSubmatch(text)
	if groups == nil {
		return "", "", false
	}
	return groups[1], cmp.Or(groups[2], groups[3]), true
}

// ErrTooLarge marks an amount above MaxN.
var ErrTooLarge = errors.New("too large")

// isTooLarge reports whether text is a number above MaxN, in any notation.
func isTooLarge(text string) bool {
	// The error is not needed: ParseFloat returns 0 for bad syntax, and infinity on overflow.
	number, _ := strconv.ParseFloat(text, 64)
	return number > MaxN
}

// ParseAmount reads a rate's N or a cost: a whole number from 0 to MaxN.
func ParseAmount(text string) (int64, error) {
	digits := text
	if strings.ContainsAny(text, "_ ") && groupedDigits.MatchString(text) {
		digits = strings.NewReplacer("_", "", " ", "").Replace(text)
	}
	n, err := strconv.ParseUint(digits, 10, 64)
	switch {
	case isTooLarge(digits):
		return 0, fmt.Errorf("%.40s is %w; the most is 1_000_000_000_000", text, ErrTooLarge)
	case strings.ContainsAny(text, ",."):
		return 0, fmt.Errorf("%.40q could be a fraction or thousands; write a whole number, such as 1500 or 1_500", text)
	case err != nil:
		return 0, fmt.Errorf("%.40q is not a whole number; write digits only, such as 100", text)
	}
	return int64(n), nil
}
