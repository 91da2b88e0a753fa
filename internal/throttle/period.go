package throttle

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Period is a length of time in whole seconds, or Month.
type Period int64

// The units of a period.
const (
	Second Period = 1
	Minute        = 60 * Second
	Hour          = 60 * Minute
	Day           = 24 * Hour
	Week          = 7 * Day
	// Month is the calendar month, which has no fixed length.
	Month Period = -1

	maxPeriod = 366 * Day
)

// Length returns how long the period lasts. For Month, it returns the longest month.
func (p Period) Length() Micros {
	if p == Month {
		p = 31 * Day
	}
	return Micros(p) * 1e6
}

var unitNames = map[Period]string{Second: "s", Minute: "min", Hour: "hour", Day: "day", Week: "week", Month: "month"}

func (p Period) String() string {
	if name, isUnit := unitNames[p]; isUnit {
		return name
	}
	switch {
	case p%Day == 0:
		return fmt.Sprintf("%dd", p/Day)
	case p%Hour == 0:
		return fmt.Sprintf("%dh", p/Hour)
	case p%Minute == 0:
		return fmt.Sprintf("%dm", p/Minute)
	}
	return fmt.Sprintf("%ds", int64(p))
}

// ParsePeriod reads one or more terms, as in day, 10m or 1h30m. A term is a number
// and a unit. Only the first term may leave out its number.
func ParsePeriod(text string) (Period, error) {
	var total Period
	rest := strings.TrimSpace(text)
	for isFirst := true; ; isFirst = false {
		number, afterNumber := cutWhile(rest, isASCIIDigit)
		word, afterWord := cutWhile(afterNumber, unicode.IsLetter)
		rest = afterWord
		isLast := rest == ""

		lacksNumber := number == "" && !isFirst
		if word == "" || lacksNumber {
			return 0, fmt.Errorf("%.40q is not a period; write a whole number and a unit, such as 90s, 10m, 1h30m or day", text)
		}
		unit, err := parseUnit(word)
		if err != nil {
			return 0, err
		}
		count := parseUnitCount(number)
		if unit == Month {
			if count == 1 && isFirst && isLast {
				return Month, nil
			}
			return 0, errors.New("months differ in length, so only one whole month can be counted; write month, or days such as 60d")
		}
		total += Period(count) * unit
		if total > maxPeriod {
			return 0, errors.New("the period is too long; the most is 366d")
		}
		if isLast {
			break
		}
	}
	if total == 0 {
		return 0, errors.New("the period is zero; the least is 1s")
	}
	return total, nil
}

func isASCIIDigit(r rune) bool { return '0' <= r && r <= '9' }

// cutWhile splits text after the leading runes that match, and trims spaces from the rest.
func cutWhile(text string, matches func(rune) bool) (head, rest string) {
	rest = strings.TrimLeftFunc(text, matches)
	head = text[:len(text)-len(rest)]
	return head, strings.TrimSpace(rest)
}

// parseUnitCount reads the digits before a unit. No digits mean 1.
func parseUnitCount(digits string) uint64 {
	if digits == "" {
		return 1
	}
	// On overflow ParseUint returns its maximum, which ParsePeriod refuses as too long.
	count, _ := strconv.ParseUint(digits, 10, 32)
	return count
}

var unitWords = map[string]Period{
	"s": Second, "sec": Second, "secs": Second, "second": Second, "seconds": Second, "secondly": Second,
	"m": Minute, "min": Minute, "mins": Minute, "minute": Minute, "minutes": Minute, "minutely": Minute,
	"h": Hour, "hr": Hour, "hrs": Hour, "hour": Hour, "hours": Hour, "hourly": Hour,
	"d": Day, "day": Day, "days": Day, "daily": Day,
	"w": Week, "wk": Week, "wks": Week, "week": Week, "weeks": Week, "weekly": Week,
	"month": Month, "months": Month, "monthly": Month,
}

// unitByFirstLetter reads the words that are not in unitWords. Django REST framework
// looks only at a unit's first letter, so this keeps its rates valid. The letter m
// is left out, because it could mean minutes, months or milliseconds.
var unitByFirstLetter = map[byte]Period{'s': Second, 'h': Hour, 'd': Day}

func parseUnit(word string) (Period, error) {
	if word == "M" {
		return 0, errors.New(`"M" could mean minutes or months; write min or month`)
	}
	lower := strings.ToLower(word)
	if unit, known := unitWords[lower]; known {
		return unit, nil
	}
	if unit, known := unitByFirstLetter[lower[0]]; known {
		return unit, nil
	}
	if lower[0] == 'm' {
		return 0, fmt.Errorf("%.40q could mean more than one unit; write min or month (the shortest period is 1s)", word)
	}
	return 0, fmt.Errorf("%.40q is not a unit; write s, min, hour, day, week or month (a year is 365d)", word)
}

// GuessedUnit returns the first word in a rate that is read only by its first
// letter, as "semester" is read as seconds. It returns "" if there is none.
func GuessedUnit(rate string) string {
	isNotLetter := func(r rune) bool { return !unicode.IsLetter(r) }
	for word := range strings.FieldsFuncSeq(strings.ToLower(rate), isNotLetter) {
		_, isUnit := unitWords[word]
		_, startsLikeUnit := unitByFirstLetter[word[0]]
		if !isUnit && startsLikeUnit {
			return word
		}
	}
	return ""
}
