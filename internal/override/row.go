package override

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"extauthz/internal/scope"
)

var (
	// decoration matches the rule under a header, or the count under the rows, that database shells print.
	decoration = regexp.MustCompile(`^([-+= ]*|\(\d+ rows?( affected)?\))$`)
	// idSavedAsNumber matches an id that a spreadsheet has formatted as a number, such as 1.2E+15, 42.0 or 1,234.
	idSavedAsNumber = regexp.MustCompile(`^\d+([.,]\d+[Ee]\+\d+|[Ee]\+\d+|[.,]0+)$|^\d{1,3}(,\d{3})+$`)
)

// rowKey identifies an override. Rows with the same key must agree.
type rowKey struct {
	caller scope.Caller
	scope  string
}

// rowPosition says where an override first appeared.
type rowPosition struct {
	line  int // in the file
	index int // in Sheet.Overrides
}

// readRow adds a row's override to the sheet, or reports what is wrong with the row.
func (r *sheetReader) readRow(line int, cells []string) {
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(cell)
	}
	if isBlankOrDecoration(cells) {
		return
	}
	o, err := r.parseRow(cells)
	if err != nil {
		r.fail(line, err.Error())
		return
	}

	key := rowKey{caller: o.Caller, scope: o.Scope}
	earlier, repeated := r.seen[key]
	if !repeated {
		r.seen[key] = rowPosition{line: line, index: len(r.Overrides)}
		r.Overrides = append(r.Overrides, o)
		return
	}
	if r.Overrides[earlier.index] != o {
		r.fail(line, fmt.Sprintf("line %d gives this caller another override; keep one", earlier.line))
	}
}

func isBlankOrDecoration(cells []string) bool {
	for _, cell := range cells {
		if !decoration.MatchString(cell) {
			return false
		}
	}
	return true
}

func (r *sheetReader) parseRow(cells []string) (scope.Override, error) {
	hasExtraCells := len(cells) > r.width && strings.Join(cells[r.width:], "") != ""
	if hasExtraCells {
		return scope.Override{}, fmt.Errorf("this row has %d cells, and the header %d; put a cell that has a %q in quotes",
			len(cells), r.width, r.separator)
	}
	spec := Spec{
		Caller:  r.cell(cells, "caller"),
		Rate:    r.cell(cells, "rate"),
		Scope:   cmp.Or(r.cell(cells, "scope"), r.defaults.Scope),
		For:     r.cell(cells, "for"),
		Expires: r.cell(cells, "expires"),
	}
	if err := checkCallerCell(spec.Caller); err != nil {
		return scope.Override{}, err
	}
	if r.identity != "" {
		spec.Caller = r.identity + "=" + spec.Caller
	}
	if period := r.cell(cells, "period"); period != "" {
		// A bare number means seconds, which is how Yii2 stores a period.
		if strings.Trim(period, "0123456789") == "" {
			period += "s"
		}
		spec.Rate += "/" + period
	}
	if spec.For == "" && spec.Expires == "" {
		spec.For = r.defaults.For
	}
	return spec.Parse(r.policy, r.now)
}

// cell returns a row's value in a column. It is empty if the cell is missing, or holds a database's null.
func (h *header) cell(cells []string, column string) string {
	at, found := h.columns[column]
	if !found || at >= len(cells) {
		return ""
	}
	if cells[at] == "NULL" || cells[at] == `\N` {
		return ""
	}
	return cells[at]
}

// checkCallerCell refuses a caller that the export has damaged, because its override would match nobody.
func checkCallerCell(caller string) error {
	switch {
	case strings.ContainsAny(caller, "\ufffd\x00"):
		return errors.New("this caller is not UTF-8 text; save the file as CSV UTF-8")
	case strings.ContainsFunc(caller, isInvisible):
		return errors.New("this caller has a line break or an invisible character; remove it, or close the quote before it")
	case idSavedAsNumber.MatchString(caller):
		return errors.New("this caller looks like an id that was saved as a number; format the column as text, and export it again")
	}
	return nil
}

func isInvisible(r rune) bool {
	const (
		zeroWidthSpace = '\u200b'
		byteOrderMark  = '\ufeff'
	)
	return r < ' ' || r == zeroWidthSpace || r == byteOrderMark
}
