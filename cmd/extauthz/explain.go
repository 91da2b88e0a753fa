package main

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strings"

	"github.com/spf13/cobra"

	"extauthz/internal/engine"
	"extauthz/internal/policyfile"
	"extauthz/internal/scope"
)

func newExplain() *cobra.Command {
	var policyPath, cost string
	var headers, claims, scopes []string
	var asJSON bool
	request := scope.Described{Headers: map[string][]string{}, Claims: map[string]string{}, RouteOrigin: "the command line"}
	cmd := &cobra.Command{
		Use:   "explain",
		Short: "Show who a request is, which limits apply to it, and why",
		Long: `Show who a described request is, which limits apply to it, and why.

It runs the code that serves, but needs no server and counts nothing.`,
		Example: `  extauthz explain --policy policy.yaml --scope upload --header 'x-user-id: alice' --claim plan=pro
  extauthz explain --policy policy.yaml --method POST --path /login --address 203.0.113.9`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if policyPath == "" {
				return errNoPolicy
			}
			if err := describe(&request, headers, claims); err != nil {
				return err
			}
			request.RouteKeys = map[string]string{"scope": strings.Join(scopes, ","), "cost": cost}
			p, _, err := policyfile.Read(policyPath).Usable()
			if err != nil {
				return err
			}
			explanation := engine.Explain(p, &request)
			if asJSON {
				return printJSON(cmd.OutOrStdout(), explanation)
			}
			printExplanation(cmd.OutOrStdout(), explanation)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&policyPath, "policy", "", "the policy `FILE`")
	flags.StringArrayVar(&scopes, "scope", nil, "the `SCOPE` that the proxy's route names; without one, the policy's routes are tried")
	flags.StringVar(&cost, "cost", "", "the `COST` that the proxy's route names")
	flags.StringArrayVar(&headers, "header", nil, "a header, as `'NAME: VALUE'`; may be repeated")
	flags.StringArrayVar(&claims, "claim", nil, "a claim of the verified JWT, as `NAME=VALUE`; may be repeated")
	flags.StringVar(&request.From, "address", "192.0.2.1", "the `ADDRESS` of the connection's peer")
	flags.StringVar(&request.Certificate, "principal", "", "the `NAME` in the peer's certificate")
	flags.StringVar(&request.Verb, "method", "GET", "the `METHOD`")
	flags.StringVar(&request.Authority, "host", "", "the `HOST`")
	flags.StringVar(&request.Resource, "path", "/", "the `PATH`, with any query")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func describe(request *scope.Described, headers, claims []string) error {
	if _, err := netip.ParseAddr(request.From); err != nil {
		return fmt.Errorf("--address cannot be %q; write an IP address, such as 203.0.113.9", request.From)
	}
	request.Verb = strings.ToUpper(request.Verb)
	for _, header := range headers {
		name, value, found := strings.Cut(header, ":")
		if !found {
			return errors.New("a --header has no colon; write 'NAME: VALUE'")
		}
		name = strings.ToLower(strings.TrimSpace(name))
		request.Headers[name] = append(request.Headers[name], strings.TrimSpace(value))
	}
	for _, claim := range claims {
		name, value, found := strings.Cut(claim, "=")
		if !found {
			return errors.New("a --claim has no equals sign; write NAME=VALUE")
		}
		request.Claims[name] = value
	}
	return nil
}

func printExplanation(out io.Writer, e engine.Explanation) {
	who := newTable(out, "IDENTITY", "VALUE", "FROM")
	for _, identity := range e.Identities {
		who.row(identity.Name, identity.Value, identity.Source)
	}
	who.flush()

	fmt.Fprintln(out)
	if e.Route != "" {
		fmt.Fprintf(out, "Route: %s. ", e.Route)
	}
	fmt.Fprintf(out, "Cost: %d. Headers: %s.\n\n", e.Cost, e.Headers)

	limits := newTable(out, "SCOPE", "CHOSEN AS", "RATE", "ALGORITHM", "COUNT OF", "WHY")
	applied := 0
	for _, limit := range e.Limits {
		if limit.Applies {
			applied++
		}
		limits.row(limit.Scope, limit.Chosen, limit.Rate, limit.Algorithm, limit.Caller, limit.Why)
	}
	if len(e.Limits) > 0 {
		limits.flush()
	}
	if e.Status != 0 {
		fmt.Fprintf(out, "The request gets %d: %s\n", e.Status, printable(e.Detail))
	} else if applied == 0 {
		fmt.Fprintln(out, "No limit applies.")
	}
	for _, warning := range e.Warnings {
		fmt.Fprintln(out, "warning:", printable(warning))
	}
}
