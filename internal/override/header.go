package override

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"extauthz/internal/scope"
)

// maxTitleLines is how many lines are searched for the header, because a title may stand above it.
const maxTitleLines = 20

// header says what a file's columns mean.
type header struct {
	separator rune
	width     int            // the number of columns
	columns   map[string]int // from a column's meaning to its position
	// identity is the one that the caller column is named after. It is empty if the cells are IDENTITY=VALUE.
	identity string
}

// meanings maps a normalised heading to what its column holds.
var meanings = map[string]string{
	"caller": "caller", "scope": "scope", "for": "for", "duration": "for",
	"rate": "rate", "limit": "rate", "ratelimit": "rate", "period": "period", "window": "period",
	"expires": "expires", "expiresat": "expires", "expiry": "expires", "until": "expires",
}

var punctuation = strings.NewReplacer(" ", "", "\u00a0", "", "_", "", "-", "")

// normaliseHeading removes differences of case, spacing and punctuation.
func normaliseHeading(heading string) string {
	return punctuation.Replace(strings.ToLower(strings.TrimSpace(heading)))
}

// findHeader reads up to and including the header, and returns its line number.
// If there is no header, it adds a problem to the sheet.
func (r *sheetReader) findHeader(text *bufio.Reader) (int, error) {
	for line := 1; line <= maxTitleLines; line++ {
		content, err := text.ReadSlice('\n')
		// The search ends with the file, or with a line that is too long for the buffer.
		isLastLine := errors.Is(err, io.EOF) || errors.Is(err, bufio.ErrBufferFull)
		if err != nil && !isLastLine {
			return 0, err
		}
		if bytes.ContainsRune(bytes.TrimSpace(content), '\r') {
			r.fail(line, "its lines end with a carriage return alone; save it as plain CSV, not as Macintosh CSV")
			return 0, nil
		}
		separator, headings, isHeader := splitHeader(string(content))
		if isHeader {
			r.readHeader(line, separator, headings)
			return line, nil
		}
		if isLastLine {
			break
		}
	}
	r.fail(1, "no header with a rate column was found; start the file with a line such as user,rate")
	return 0, nil
}

// splitHeader tries each separator on a line. The line is a header if one of them
// gives a rate column and at least one other column.
func splitHeader(line string) (separator rune, headings []string, isHeader bool) {
	for _, separator := range ",;\t|" {
		// The error is ignored, because a wrong separator or a title often makes the line invalid CSV.
		headings, _ := newCSVReader(strings.NewReader(line), separator).Read()
		if len(headings) > 1 && slices.ContainsFunc(headings, isRateHeading) {
			return separator, headings, true
		}
	}
	return 0, nil, false
}

func isRateHeading(heading string) bool {
	return meanings[normaliseHeading(heading)] == "rate"
}

// readHeader works out what each column means.
func (r *sheetReader) readHeader(line int, separator rune, headings []string) {
	r.header = header{separator: separator, width: len(headings), columns: map[string]int{}}
	for at, heading := range headings {
		normalised := normaliseHeading(heading)
		meaning := meanings[normalised]
		if meaning == "" {
			identity := identityOf(r.policy, normalised)
			if identity == "" {
				r.readUnknownHeading(line, heading)
				continue
			}
			meaning = "caller"
			r.identity = identity
		}
		if earlier, taken := r.columns[meaning]; taken {
			r.fail(line, fmt.Sprintf("both %.40q and %.40q could give the %s; keep one", headings[earlier], heading, meaning))
			continue
		}
		r.columns[meaning] = at
	}
	if _, found := r.columns["caller"]; !found {
		names := []string{"caller"}
		for _, identity := range r.policy.Identities {
			names = append(names, identity.Name)
		}
		r.fail(line, "no column names the caller; head one with one of "+strings.Join(names, ", "))
	}
}

// readUnknownHeading ignores a column, unless it seems to be meant as a scope or an
// expiry. Ignoring that would make the overrides apply more widely or last longer than intended.
func (r *sheetReader) readUnknownHeading(line int, heading string) {
	normalised := normaliseHeading(heading)
	if meaning := likelyMeaning(normalised); meaning != "" {
		r.fail(line, fmt.Sprintf("%.40q is not a column; did you mean %q? If not, remove it", heading, meaning))
		return
	}
	if normalised != "" {
		r.Ignored = append(r.Ignored, strings.TrimSpace(heading))
	}
}

// identityOf returns the identity that a normalised heading names, or "".
// For example, the headings user, user_id and username all name the identity user.
func identityOf(policy *scope.Policy, heading string) string {
	for _, identity := range policy.Identities {
		name := normaliseHeading(identity.Name)
		switch heading {
		case name, name + "id", name + "name":
			return identity.Name
		}
	}
	return ""
}

// likelyMeaning returns "scope" or "expires" if a normalised heading seems to mean that, and otherwise "".
func likelyMeaning(heading string) string {
	switch heading {
	case "end", "ends", "enddate", "endsat", "endtime", "validto", "ttl":
		return "expires"
	}
	for known, meaning := range meanings {
		if meaning != "scope" && meaning != "expires" {
			continue
		}
		if resemblesHeading(heading, known) {
			return meaning
		}
	}
	return ""
}

// resemblesHeading reports whether heading contains the start of known, or is one typo away from it.
func resemblesHeading(heading, known string) bool {
	const (
		stemLength = 5
		// A heading of this length cannot be a typo of a known one, so its edit distance is not computed.
		tooLongForTypo = 20
	)
	if strings.Contains(heading, known[:stemLength]) {
		return true
	}
	return len(heading) < tooLongForTypo && levenshtein.ComputeDistance(heading, known) == 1
}
