package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"extauthz/internal/admin"
	"extauthz/internal/override"
)

func newOverride() *cobra.Command {
	var server remote
	var spec override.Spec
	var list, remove bool
	var file string
	cmd := &cobra.Command{
		Use:        "override CALLER --rate RATE | CALLER --remove | --list | --file FILE",
		SuggestFor: []string{"block", "unblock", "ban", "allow"},
		Short:      "Give a caller another rate, or block them, on every replica",
		Long: `Give a caller another rate, or block them. It reaches every replica within 2 s.

An override replaces the caller's own limits in one scope, or with no --scope in
all of them, as one count. A rate of 0/s then blocks on every route.

` + aboutCaller + `

A --file is CSV with a header. One column is named after an identity, such as user,
and one is rate. Others may be scope, and for or expires. Every row is set, or none.`,
		Example: `  extauthz override user=mallory --rate 0/s --for 1h
  extauthz override user=alice --rate 500/day --scope upload
  extauthz override user=alice --scope upload --remove
  extauthz override --list
  extauthz override --file rates.csv --scope api`,
		RunE: func(cmd *cobra.Command, args []string) error {
			spec.Caller = strings.Join(args, "")
			switch {
			case list && len(args) == 0:
				query := admin.ListQuery{Scope: spec.Scope}
				answer, err := admin.Get[admin.List](server.client(), "/v1/overrides", query)
				return show(cmd, &server, answer, err, printOverrides)
			case file != "" && len(args) == 0:
				query := admin.ImportQuery{Name: file, Scope: spec.Scope, For: spec.For}
				answer, err := importFile(cmd, server.client(), query)
				return show(cmd, &server, answer, err, printImported)
			case remove && len(args) == 1:
				removal := admin.Removal{Caller: spec.Caller, Scope: spec.Scope}
				answer, err := admin.Post[admin.Changed](server.client(), "/v1/overrides/remove", removal)
				return show(cmd, &server, answer, err, printChanged)
			case spec.Rate != "" && len(args) == 1:
				answer, err := admin.Post[admin.Changed](server.client(), "/v1/overrides", spec)
				return show(cmd, &server, answer, err, printChanged)
			}
			return errors.New("give one CALLER with --rate or --remove, or none with --list or --file, as in:\n" + cmd.Example)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&spec.Rate, "rate", "", "the caller's `RATE`: N/period, unlimited, or 0/s to block")
	flags.StringVar(&spec.Scope, "scope", "", "only in this `SCOPE`")
	flags.StringVar(&spec.For, "for", "", "end it after this `TIME`, such as 90m or 7d")
	flags.BoolVar(&remove, "remove", false, "remove the caller's override")
	flags.BoolVar(&list, "list", false, "list the overrides")
	flags.StringVar(&file, "file", "", "set the overrides in this CSV `FILE`, or - for standard input")
	cmd.MarkFlagsMutuallyExclusive("rate", "remove", "list", "file")
	server.addFlags(cmd)
	return cmd
}

// importFile uploads the CSV file that the query names. The name "-" means standard input.
func importFile(cmd *cobra.Command, client admin.Client, query admin.ImportQuery) (admin.Imported, error) {
	file := os.Stdin
	if query.Name != "-" {
		opened, err := os.Open(query.Name)
		if err != nil {
			return admin.Imported{}, fmt.Errorf("%w; check the path", err)
		}
		defer opened.Close()
		file = opened
	}
	info, err := file.Stat()
	if err == nil && (info.IsDir() || info.Size() > admin.MaxCSVBytes) {
		return admin.Imported{}, fmt.Errorf("%s is not a file of at most %d MiB; give one that is", query.Name, admin.MaxCSVBytes>>20)
	}
	body := &progressReader{file: file, out: cmd.ErrOrStderr()}
	return admin.Upload[admin.Imported](client, http.MethodPost, "/v1/overrides/import", query, body)
}

// progressReader prints how many lines of a file have been sent. The server checks
// the lines as they arrive, so this also shows roughly how far the server has got.
type progressReader struct {
	file  io.Reader
	out   io.Writer
	lines int
}

const linesPerProgressReport = 50_000

func (p *progressReader) Read(buffer []byte) (int, error) {
	n, err := p.file.Read(buffer)
	before := p.lines
	p.lines += strings.Count(string(buffer[:n]), "\n")
	milestone := p.lines - p.lines%linesPerProgressReport
	if errors.Is(err, io.EOF) {
		fmt.Fprintf(p.out, "Sent all %d lines; waiting for the server.\n", p.lines)
	} else if milestone > before {
		fmt.Fprintf(p.out, "Sent %d lines.\n", milestone)
	}
	return n, err
}

func printImported(out io.Writer, imported admin.Imported) {
	fmt.Fprintf(out, "Overrides set: %d.\n", imported.Set)
	if imported.Ignored != nil {
		fmt.Fprintln(out, "Columns ignored:", printable(strings.Join(imported.Ignored, ", ")))
	}
	printNote(out, imported.Note)
}

func printChanged(out io.Writer, changed admin.Changed) {
	caller := printable(changed.Caller)
	where := printable(cmp.Or(changed.Scope, "every scope"))
	if changed.Rate == "" {
		fmt.Fprintf(out, "Removed the override that %s had for %s.\n", caller, where)
	} else {
		fmt.Fprintf(out, "%s has %s in %s, until %s.\n", caller, changed.Rate, where, cmp.Or(changed.Expires, "that is removed"))
	}
	printNote(out, changed.Note)
}

func printNote(out io.Writer, note string) {
	if note != "" {
		fmt.Fprintf(out, "Note: %s.\n", note)
	}
}

func printOverrides(out io.Writer, list admin.List) {
	if list.Total == 0 {
		fmt.Fprintln(out, "No override is set.")
		return
	}
	rows := newTable(out, "CALLER", "SCOPE", "RATE", "EXPIRES")
	for _, o := range list.Overrides {
		rows.row(o.Caller, cmp.Or(o.Scope, "(every)"), o.Rate, cmp.Or(o.Expires, "never"))
	}
	rows.flush()
}
