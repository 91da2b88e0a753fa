package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"extauthz/internal/admin"
	"extauthz/internal/engine"
	"extauthz/internal/scope"
	"extauthz/internal/throttle"
)

const aboutFacts = aboutCaller + `
Give several facts of one caller for limits that go by several, by plan or by address.
The word all stands for the counts that everyone shares.`

func newUsage() *cobra.Command {
	return newCountsCommand("/v1/usage", printUsage, &cobra.Command{
		Use:     "usage CALLER...",
		Short:   "Show how a caller's counts stand",
		Long:    "Show how a caller's counts stand. Looking spends nothing.\n\n" + aboutFacts,
		Example: "  extauthz usage user=alice\n  extauthz usage user=alice org=acme plan=pro --scope search",
	})
}

func newReset() *cobra.Command {
	return newCountsCommand("/v1/reset", printCleared, &cobra.Command{
		Use:        "reset CALLER...",
		SuggestFor: []string{"clear", "free"},
		Short:      "Forget a caller's counts",
		Long:       "Forget a caller's counts. It shows on every replica within about a second.\n\n" + aboutFacts,
		Example:    "  extauthz reset user=alice\n  extauthz reset address=192.0.2.7 --scope login",
	})
}

func newCountsCommand[Answer any](path string, forPeople func(out io.Writer, answer Answer, onlyScope string), cmd *cobra.Command) *cobra.Command {
	var server remote
	var who engine.Who
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		who.Caller = args
		answer, err := admin.Post[Answer](server.client(), path, who)
		return show(cmd, &server, answer, err, func(out io.Writer, answer Answer) { forPeople(out, answer, who.Scope) })
	}
	cmd.Flags().StringVar(&who.Scope, "scope", "", "only this `SCOPE`")
	server.addFlags(cmd)
	return cmd
}

func callerText(caller []string) string { return printable(strings.Join(caller, " ")) }

func printNothingCounted(out io.Writer, caller []string, onlyScope string) {
	if onlyScope != "" {
		fmt.Fprintf(out, "Nothing was counted for %s in %s. Without --scope, usage shows every scope.\n\n", callerText(caller), onlyScope)
	} else {
		fmt.Fprintf(out, "Nothing was counted for %s. To see how callers are spelt, run: extauthz top\n\n", callerText(caller))
	}
}

func printCleared(out io.Writer, cleared engine.Cleared, onlyScope string) {
	if len(cleared.Scopes) == 0 {
		printNothingCounted(out, cleared.Caller, onlyScope)
	} else {
		fmt.Fprintf(out, "Reset the counts of %s in %s.\n\n", callerText(cleared.Caller), strings.Join(cleared.Scopes, ", "))
	}
	printCounts(out, cleared.Usage)
}

func printUsage(out io.Writer, usage engine.Usage, onlyScope string) {
	showsCaller := func(c engine.Count) bool {
		return c.Caller != scope.Everyone && (c.Used > 0 || c.From == string(scope.OverrideRate) || c.From == string(scope.Exempt))
	}
	if !slices.Contains(usage.Caller, scope.ByAll) && !slices.ContainsFunc(usage.Counts, showsCaller) {
		printNothingCounted(out, usage.Caller, onlyScope)
	}
	printCounts(out, usage)
}

func printCounts(out io.Writer, usage engine.Usage) {
	counts := newTable(out, "SCOPE", "COUNT OF", "RATE", "USED", "LEFT", "REFILLED IN", "NEXT REQUEST", "RATE FROM")
	for _, c := range usage.Counts {
		used, left, full, next, from := strconv.FormatInt(c.Used, 10), strconv.FormatInt(c.Remaining, 10), seconds(c.Reset), "passes", c.From
		if c.Rate == throttle.Unlimited.String() {
			used, left = "", ""
		}
		switch {
		case c.RetryAfter < 0:
			next = "blocked"
		case c.RetryAfter > 0:
			next = "refused for " + seconds(c.RetryAfter)
		}
		if c.Shadow {
			next += " (shadow)"
		}
		if c.DependsOn != nil {
			from += " (may depend on " + strings.Join(c.DependsOn, ", ") + ")"
		}
		counts.row(c.Scope, c.Caller, c.Rate, used, left, full, next, from)
	}
	if len(usage.Counts) > 0 {
		counts.flush()
	} else {
		fmt.Fprintln(out, "No limit counts this caller.")
	}
	for _, limit := range usage.Unresolved {
		fmt.Fprintf(out, "Not resolved: %s, by %s. Add %s=VALUE.\n", limit.Scope, limit.By, strings.Join(limit.Needs, "=VALUE and "))
	}
}

func seconds(n int64) string {
	switch day := int64(throttle.Day); {
	case n == 0:
		return ""
	case n > 2*day:
		return fmt.Sprintf("%dd%dh", n/day, n%day/int64(throttle.Hour))
	}
	return (time.Duration(n) * time.Second).String()
}
