package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"extauthz/internal/admin"
	"extauthz/internal/top"
)

func newTop() *cobra.Command {
	var server remote
	var query admin.TopQuery
	cmd := &cobra.Command{
		Use:   "top",
		Short: "Show the heaviest and most refused callers on one replica",
		Long: `Show the heaviest and most refused callers of each scope, in the last 5 to 10 minutes.

It covers only the replica that it asks. Among more than 100 callers, a count may be
low by up to 1% of its scope's requests.`,
		Example: "  extauthz top\n  extauthz top --scope login --callers 25",
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := admin.Get[admin.Top](server.client(), "/v1/top", query)
			return show(cmd, &server, report, err, printTop)
		},
	}
	cmd.Flags().StringVar(&query.Scope, "scope", "", "only this `SCOPE`")
	cmd.Flags().Uint16Var(&query.Callers, "callers", 10, "show `N` callers in each list")
	cmd.Flags().Uint16Var(&query.Scopes, "scopes", 50, "show the `N` busiest scopes")
	server.addFlags(cmd)
	return cmd
}

func printTop(out io.Writer, report admin.Top) {
	fmt.Fprintf(out, "On one replica, %s, since %s.\n\n", printable(report.Replica), report.Since.Local().Format(time.TimeOnly))
	if len(report.Scopes) == 0 {
		fmt.Fprintln(out, "No request has been counted. Exempt and unlimited ones never are.")
		return
	}
	printCallers(out, report.Scopes, "HEAVIEST", "REQUESTS", func(s top.Scope) []top.Caller { return s.Heaviest })
	fmt.Fprintln(out)
	hasRefusals := func(s top.Scope) bool { return len(s.MostRefused) > 0 }
	if !slices.ContainsFunc(report.Scopes, hasRefusals) {
		fmt.Fprintln(out, "No caller stands out as refused.")
		return
	}
	printCallers(out, report.Scopes, "MOST REFUSED", "REFUSALS", func(s top.Scope) []top.Caller { return s.MostRefused })
}

func printCallers(out io.Writer, scopes []top.Scope, callerHeading, countHeading string, callersOf func(top.Scope) []top.Caller) {
	rows := newTable(out, "SCOPE", callerHeading, countHeading)
	for _, scope := range scopes {
		for _, caller := range callersOf(scope) {
			rows.row(scope.Name, caller.Name, strconv.FormatInt(caller.Count, 10))
		}
	}
	rows.flush()
}
