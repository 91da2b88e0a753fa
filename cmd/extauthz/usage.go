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

const aboutIdentities = aboutCaller + `
Give several identities of one caller if a limit depends on more than one, on the
plan or on the address. The word all stands for the counts that everyone shares.`

func newUsage() *cobra.Command {
	return newCountsCommand("/v1/usage", printUsage, &cobra.Command{
		Use:     "usage CALLER...",
		Short:   "Show how a caller's counts stand",
		Long:    "Show how a caller's counts stand. Looking does not count as a request.\n\n" + aboutIdentities,
		Example: "  extauthz usage user=alice\n  extauthz usage user=alice org=acme plan=pro --scope search",
	})
}

func newReset() *cobra.Command {
	return newCountsCommand("/v1/reset", printCleared, &cobra.Command{
		Use:        "reset CALLER...",
		SuggestFor: []string{"clear", "free"},
		Short:      "Forget a caller's counts",
		Long:       "Forget a caller's counts. It shows on every replica within about a second.\n\n" + aboutIdentities,
		Example:    "  extauthz reset user=alice\n  extauthz reset address=192.0.2.7 --scope login",
	})
}

// answerPrinter prints an answer as text. onlyScope is the value of --scope.
type answerPrinter[Answer any] func(out io.Writer, answer Answer, onlyScope string)

// newCountsCommand completes cmd as a command that posts a caller to the admin API at path, and prints the answer.
func newCountsCommand[Answer any](path string, printText answerPrinter[Answer], cmd *cobra.Command) *cobra.Command {
	var server remote
	var who engine.Who
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		who.Caller = args
		answer, err := admin.Post[Answer](server.client(), path, who)
		return show(cmd, &server, answer, err, func(out io.Writer, answer Answer) { printText(out, answer, who.Scope) })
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
	askedForSharedCounts := slices.Contains(usage.Caller, scope.ByAll)
	if !askedForSharedCounts && !slices.ContainsFunc(usage.Counts, recognisesCaller) {
		printNothingCounted(out, usage.Caller, onlyScope)
	}
	printCounts(out, usage)
}

// recognisesCaller reports whether a count shows that the server knows this caller:
// they have made requests, have an override, or are exempt. If no count does, the
// caller's name may be misspelt.
func recognisesCaller(count engine.Count) bool {
	if count.Caller == scope.Everyone {
		return false
	}
	return count.Used > 0 || count.From == string(scope.OverrideRate) || count.From == string(scope.Exempt)
}

func printCounts(out io.Writer, usage engine.Usage) {
	if len(usage.Counts) == 0 {
		fmt.Fprintln(out, "No limit counts this caller.")
	} else {
		printCountsTable(out, usage.Counts)
	}
	for _, limit := range usage.Unresolved {
		fmt.Fprintf(out, "Not resolved: %s, by %s. Add %s=VALUE.\n", limit.Scope, limit.By, strings.Join(limit.Needs, "=VALUE and "))
	}
}

func printCountsTable(out io.Writer, counts []engine.Count) {
	rows := newTable(out, "SCOPE", "COUNT OF", "RATE", "USED", "LEFT", "REFILLED IN", "NEXT REQUEST", "RATE FROM")
	for _, count := range counts {
		var used, left string
		if count.Rate != throttle.Unlimited.String() {
			used = strconv.FormatInt(count.Used, 10)
			left = strconv.FormatInt(count.Remaining, 10)
		}
		refilledIn := formatSeconds(count.Reset)
		rows.row(count.Scope, count.Caller, count.Rate, used, left, refilledIn, nextRequestText(count), rateSourceText(count))
	}
	rows.flush()
}

// nextRequestText says what would happen to the caller's next request.
func nextRequestText(count engine.Count) string {
	text := "passes"
	if count.RetryAfter < 0 {
		text = "blocked"
	} else if count.RetryAfter > 0 {
		text = "refused for " + formatSeconds(count.RetryAfter)
	}
	if count.Shadow {
		text += " (shadow)"
	}
	return text
}

// rateSourceText says where the caller's rate comes from.
func rateSourceText(count engine.Count) string {
	if count.DependsOn == nil {
		return count.From
	}
	return count.From + " (may depend on " + strings.Join(count.DependsOn, ", ") + ")"
}

// formatSeconds writes a duration such as 1m30s or 3d4h. It returns "" for zero.
func formatSeconds(seconds int64) string {
	const (
		hour = int64(throttle.Hour)
		day  = int64(throttle.Day)
	)
	if seconds == 0 {
		return ""
	}
	if seconds > 2*day {
		return fmt.Sprintf("%dd%dh", seconds/day, (seconds%day)/hour)
	}
	return (time.Duration(seconds) * time.Second).String()
}
