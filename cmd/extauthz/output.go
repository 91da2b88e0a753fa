package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode/utf8"
)

// table prints aligned columns.
type table struct {
	writer *tabwriter.Writer
	buffer *bufio.Writer // Without it, tabwriter would make a system call for each cell.
}

func newTable(out io.Writer, headings ...string) table {
	const padding = 2
	buffer := bufio.NewWriter(out)
	t := table{writer: tabwriter.NewWriter(buffer, 0, 0, padding, ' ', 0), buffer: buffer}
	t.row(headings...)
	return t
}

func (t table) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = cmp.Or(printable(cell), "-")
	}
	fmt.Fprintln(t.writer, strings.Join(cells, "\t"))
}

// flush prints the table. Nothing is printed before it is called.
func (t table) flush() {
	_ = t.writer.Flush()
	_ = t.buffer.Flush()
}

// printable quotes text that has unprintable characters. Callers choose their own
// names, so a name could hold escape codes that the terminal would act on.
func printable(text string) string {
	isUnprintable := func(r rune) bool { return !strconv.IsPrint(r) }
	if !utf8.ValidString(text) || strings.ContainsFunc(text, isUnprintable) {
		return strconv.Quote(text)
	}
	return text
}

func printJSON[T any](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
