package throttle

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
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

// Micros is a length of time in microseconds, or a moment as the microseconds
// since 1970. That is the finest unit that Redis's Lua holds exactly.
type Micros int64

// Now returns this machine's time.
func Now() Micros { return Micros(time.Now().UnixMicro()) }

// Seconds rounds up to whole seconds.
func (m Micros) Seconds() int64 { return int64((m + 999_999) / 1e6) }

// Length is how long the period lasts; for Month, at the longest.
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

// ParsePeriod reads one or more units, each with an optional number: day, 10m, 1h30m.
func ParsePeriod(text string) (Period, error) {
	var total Period
	rest := strings.TrimSpace(text)
	for first := true; first || rest != ""; first = false {
		var number, word string
		number, rest = cutWhile(rest, func(r rune) bool { return '0' <= r && r <= '9' })
		word, rest = cutWhile(rest, unicode.IsLetter)
		if word == "" || number == "" && !first {
			return 0, fmt.Errorf("%.40q is not a period; write a whole number and a unit, such as 90s, 10m, 1h30m or day", text)
		}
		unit, err := parseUnit(word)
		if err != nil {
			return 0, err
		}
		times := uint64(1)
		if number != "" {
			times, _ = strconv.ParseUint(number, 10, 32) // out of range gives the maximum, refused below
		}
		if unit == Month {
			if times != 1 || !first || rest != "" {
				return 0, errors.New("months differ in length, so only one whole month can be counted; write month, or days such as 60d")
			}
			return Month, nil
		}
		if total += Period(times) * unit; total > maxPeriod {
			return 0, errors.New("the period is too long; the most is 366d")
		}
	}
	if total == 0 {
		return 0, errors.New("the period is zero; the least is 1s")
	}
	return total, nil
}

func cutWhile(text string, belongs func(rune) bool) (head, rest string) {
	rest = strings.TrimLeftFunc(text, belongs)
	return text[:len(text)-len(rest)], strings.TrimSpace(rest)
}

var unitWords = map[string]Period{
	"s": Second, "sec": Second, "secs": Second, "second": Second, "seconds": Second, "secondly": Second,
	"m": Minute, "min": Minute, "mins": Minute, "minute": Minute, "minutes": Minute, "minutely": Minute,
	"h": Hour, "hr": Hour, "hrs": Hour, "hour": Hour, "hours": Hour, "hourly": Hour,
	"d": Day, "day": Day, "days": Day, "daily": Day,
	"w": Week, "wk": Week, "wks": Week, "week": Week, "weeks": Week, "weekly": Week,
	"month": Month, "months": Month, "monthly": Month,
}

// byInitial is how Django REST framework reads any word, but for m, which is unclear.
var byInitial = map[byte]Period{'s': Second, 'h': Hour, 'd': Day}

func parseUnit(word string) (Period, error) {
	lower := strings.ToLower(word)
	switch unit := cmp.Or(unitWords[lower], byInitial[lower[0]]); {
	case word == "M":
		return 0, errors.New(`"M" could mean minutes or months; write min or month`)
	case unit != 0:
		return unit, nil
	case lower[0] == 'm':
		return 0, fmt.Errorf("%.40q could mean more than one unit; write min or month (the shortest period is 1s)", word)
	}
	return 0, fmt.Errorf("%.40q is not a unit; write s, min, hour, day, week or month (a year is 365d)", word)
}

// GuessedUnit returns a word of a rate that is read only by its first letter, such as semester, or "".
func GuessedUnit(rate string) string {
	for word := range strings.FieldsFuncSeq(strings.ToLower(rate), func(r rune) bool { return !unicode.IsLetter(r) }) {
		if unitWords[word] == 0 && byInitial[word[0]] != 0 {
			return word
		}
	}
	return ""
}
