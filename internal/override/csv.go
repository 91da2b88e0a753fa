package override

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"extauthz/internal/diagnostic"
	"extauthz/internal/scope"
)

// maxProblems bounds the bad lines that are named.
const maxProblems = 10_000

// Sheet is a CSV file of overrides, read. It may be used only if it has no problems.
type Sheet struct {
	Overrides []scope.Override
	Ignored   []string // the columns that have no meaning here
	Problems  diagnostic.List
}

// ReadCSV reads a file as a spreadsheet or a database exports it. Rows that
// give no scope or expiry get those of defaults. Its error is theirs, or the reader's.
func ReadCSV(name string, file io.Reader, defaults Spec, policy *scope.Policy) (Sheet, error) {
	if _, err := defaults.checkReach(policy, time.Now()); err != nil { // told once, and not for every row
		return Sheet{}, err
	}
	text := bufio.NewReaderSize(transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())), 64<<10)
	r := sheetReader{name: name, policy: policy, defaults: defaults, now: time.Now(), lines: map[key]placed{}}
	headerLine, err := r.findHeader(text)
	if err != nil || r.Problems != nil {
		return r.Sheet, err
	}
	rows := newCSVReader(text, r.separator)
	for len(r.Problems) < maxProblems && len(r.Overrides) <= Max {
		cells, err := rows.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		switch syntax := new(csv.ParseError); {
		case errors.As(err, &syntax):
			r.fail(headerLine+syntax.StartLine, "a quote is out of place; put the whole cell in quotes, and double those inside it")
		case err != nil:
			return r.Sheet, err
		default:
			line, _ := rows.FieldPos(0)
			r.row(headerLine+line, cells)
		}
	}
	if len(r.Overrides) == 0 && r.Problems == nil {
		r.fail(headerLine, "there are no rows under this header; check that it is the right file")
	}
	return r.Sheet, nil
}

func newCSVReader(text io.Reader, separator rune) *csv.Reader {
	rows := csv.NewReader(text)
	rows.Comma, rows.FieldsPerRecord, rows.TrimLeadingSpace, rows.ReuseRecord = separator, -1, separator != '\t', true
	return rows
}

type sheetReader struct {
	Sheet
	header
	name     string
	policy   *scope.Policy
	defaults Spec
	now      time.Time
	lines    map[key]placed
}

type key struct {
	caller scope.Caller
	scope  string
}

type placed struct{ line, index int }

func (r *sheetReader) fail(line int, text string) {
	r.Problems.Add(r.name, line, 1, diagnostic.Error, text)
}

var (
	// decoration is the rule under a header, or the count under the rows, that database shells print.
	decoration = regexp.MustCompile(`^([-+= ]*|\(\d+ rows?( affected)?\))$`)
	// rounded is an id that a spreadsheet has taken for a number.
	rounded = regexp.MustCompile(`^\d+([.,]\d+[Ee]\+\d+|[Ee]\+\d+|[.,]0+)$|^\d{1,3}(,\d{3})+$`)
)

func (r *sheetReader) row(line int, cells []string) {
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(cell)
	}
	if !slices.ContainsFunc(cells, func(cell string) bool { return !decoration.MatchString(cell) }) {
		return
	}
	if len(cells) > r.width && strings.Join(cells[r.width:], "") != "" {
		r.fail(line, fmt.Sprintf("this row has %d cells, and the header %d; put a cell that has a %q in quotes", len(cells), r.width, r.separator))
		return
	}
	spec, err := r.spec(cells)
	var o scope.Override
	if err == nil {
		o, err = spec.Parse(r.policy, r.now)
	}
	if err != nil {
		r.fail(line, err.Error())
		return
	}
	if earlier, repeated := r.lines[key{o.Caller, o.Scope}]; !repeated {
		r.lines[key{o.Caller, o.Scope}], r.Overrides = placed{line, len(r.Overrides)}, append(r.Overrides, o)
	} else if r.Overrides[earlier.index] != o {
		r.fail(line, fmt.Sprintf("line %d gives this caller another override; keep one", earlier.line))
	}
}

func (r *sheetReader) spec(cells []string) (Spec, error) {
	cell := func(column string) string {
		at, found := r.columns[column]
		if !found || at >= len(cells) || cells[at] == "NULL" || cells[at] == `\N` {
			return ""
		}
		return cells[at]
	}
	spec := Spec{Caller: cell("caller"), Rate: cell("rate"), Scope: cmp.Or(cell("scope"), r.defaults.Scope), For: cell("for"), Expires: cell("expires")}
	switch {
	case strings.ContainsAny(spec.Caller, "\ufffd\x00"):
		return spec, errors.New("this caller is not UTF-8 text; save the file as CSV UTF-8")
	case strings.ContainsFunc(spec.Caller, func(r rune) bool { return r < ' ' || r == '\u200b' || r == '\ufeff' }):
		return spec, errors.New("this caller has a line break or an invisible character; remove it, or close the quote before it")
	case rounded.MatchString(spec.Caller):
		return spec, errors.New("this caller looks like an id that was saved as a number; format the column as text, and export it again")
	case r.identity != "":
		spec.Caller = r.identity + "=" + spec.Caller
	}
	if period := cell("period"); period != "" {
		if strings.Trim(period, "0123456789") == "" {
			period += "s" // as Yii2 keeps it
		}
		spec.Rate += "/" + period
	}
	if spec.For == "" && spec.Expires == "" {
		spec.For = r.defaults.For
	}
	return spec, nil
}
