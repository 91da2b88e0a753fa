package override

import (
	"bufio"
	"encoding/csv"
	"errors"
	"io"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"extauthz/internal/diagnostic"
	"extauthz/internal/scope"
)

const (
	// maxProblems is how many bad lines are reported before reading stops.
	maxProblems     = 10_000
	readBufferBytes = 64 << 10
)

// Sheet is the content of a CSV file of overrides. It may be used only if it has no problems.
type Sheet struct {
	Overrides []scope.Override
	Ignored   []string // the columns that have no meaning here
	Problems  diagnostic.List
}

// ReadCSV reads a file as a spreadsheet or a database exports it. A row that gives
// no scope or expiry takes it from defaults. Mistakes in the file are listed in
// Sheet.Problems. An error means that defaults is invalid, or that reading failed.
func ReadCSV(name string, file io.Reader, defaults Spec, policy *scope.Policy) (Sheet, error) {
	now := time.Now()
	// Checking the defaults first reports a mistake in them once, and not for every row.
	if _, err := defaults.checkScopeAndExpiry(policy, now); err != nil {
		return Sheet{}, err
	}
	// The file is UTF-8, unless a byte order mark says that it is UTF-16.
	decoder := unicode.BOMOverride(unicode.UTF8.NewDecoder())
	text := bufio.NewReaderSize(transform.NewReader(file, decoder), readBufferBytes)

	r := sheetReader{name: name, policy: policy, defaults: defaults, now: now, seen: map[rowKey]rowPosition{}}
	headerLine, err := r.findHeader(text)
	if err != nil || r.Problems != nil {
		return r.Sheet, err
	}
	err = r.readRows(text, headerLine)
	return r.Sheet, err
}

// readRows reads the rest of the file, which starts on the line after headerLine.
func (r *sheetReader) readRows(text io.Reader, headerLine int) error {
	rows := newCSVReader(text, r.separator)
	for len(r.Problems) < maxProblems && len(r.Overrides) <= Max {
		cells, err := rows.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		var syntaxErr *csv.ParseError
		switch {
		case errors.As(err, &syntaxErr):
			r.fail(headerLine+syntaxErr.StartLine, "a quote is out of place; put the whole cell in quotes, and double those inside it")
		case err != nil:
			return err
		default:
			line, _ := rows.FieldPos(0)
			r.readRow(headerLine+line, cells)
		}
	}
	if len(r.Overrides) == 0 && r.Problems == nil {
		r.fail(headerLine, "there are no rows under this header; check that it is the right file")
	}
	return nil
}

func newCSVReader(text io.Reader, separator rune) *csv.Reader {
	rows := csv.NewReader(text)
	rows.Comma = separator
	rows.FieldsPerRecord = -1                 // Rows may differ in length.
	rows.TrimLeadingSpace = separator != '\t' // Trimming tabs would swallow empty cells.
	rows.ReuseRecord = true
	return rows
}

// sheetReader builds a Sheet from one file.
type sheetReader struct {
	Sheet
	header
	name     string
	policy   *scope.Policy
	defaults Spec
	now      time.Time
	seen     map[rowKey]rowPosition
}

func (r *sheetReader) fail(line int, text string) {
	r.Problems.Add(r.name, line, 1, diagnostic.Error, text)
}
