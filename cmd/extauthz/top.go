package main

import (
	"fmt"
	"io"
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
	cells := func(callers []top.Caller, i int) (name, count string) {
		if i >= len(callers) {
			return "", ""
		}
		return callers[i].Name, strconv.FormatInt(callers[i].Count, 10)
	}
	rows := newTable(out, "SCOPE", "HEAVIEST", "REQUESTS", "MOST REFUSED", "REFUSALS")
	for _, scope := range report.Scopes {
		for i := range max(len(scope.Heaviest), len(scope.MostRefused), 1) {
			heavy, requests := cells(scope.Heaviest, i)
			refused, refusals := cells(scope.MostRefused, i)
			rows.row(scope.Name, heavy, requests, refused, refusals)
		}
	}
	rows.flush()
}
