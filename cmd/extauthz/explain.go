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

// explainOptions holds the flags of the explain command.
type explainOptions struct {
	policyPath string
	scopes     []string
	cost       string
	headers    []string
	claims     []string
	address    string
	principal  string
	method     string
	host       string
	path       string
	asJSON     bool
}

func newExplain() *cobra.Command {
	var options explainOptions
	cmd := &cobra.Command{
		Use:   "explain",
		Short: "Show who a request is, which limits apply to it, and why",
		Long: `Show who a described request is, which limits apply to it, and why.

It runs the code that serves, but needs no server and counts nothing.`,
		Example: `  extauthz explain --policy policy.yaml --scope upload --header 'x-user-id: alice' --claim plan=pro
  extauthz explain --policy policy.yaml --method POST --path /login --address 203.0.113.9`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return options.run(cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&options.policyPath, "policy", "", "the policy `FILE`")
	flags.StringArrayVar(&options.scopes, "scope", nil,
		"the `SCOPE` that the proxy's route names; without one, the policy's routes are tried")
	flags.StringVar(&options.cost, "cost", "", "the `COST` that the proxy's route names")
	flags.StringArrayVar(&options.headers, "header", nil, "a header, as `'NAME: VALUE'`; may be repeated")
	flags.StringArrayVar(&options.claims, "claim", nil, "a claim of the verified JWT, as `NAME=VALUE`; may be repeated")
	flags.StringVar(&options.address, "address", "192.0.2.1", "the `ADDRESS` of the connection's peer")
	flags.StringVar(&options.principal, "principal", "", "the `NAME` in the peer's certificate")
	flags.StringVar(&options.method, "method", "GET", "the `METHOD`")
	flags.StringVar(&options.host, "host", "", "the `HOST`")
	flags.StringVar(&options.path, "path", "/", "the `PATH`, with any query")
	flags.BoolVar(&options.asJSON, "json", false, "print JSON")
	return cmd
}

func (o *explainOptions) run(out io.Writer) error {
	if o.policyPath == "" {
		return errNoPolicy
	}
	request, err := o.buildRequest()
	if err != nil {
		return err
	}
	policy, _, err := policyfile.Read(o.policyPath).Usable()
	if err != nil {
		return err
	}
	explanation := engine.Explain(policy, request)
	if o.asJSON {
		return printJSON(out, explanation)
	}
	printExplanation(out, explanation)
	return nil
}

// buildRequest returns the request that the flags describe.
func (o *explainOptions) buildRequest() (*scope.Described, error) {
	if _, err := netip.ParseAddr(o.address); err != nil {
		return nil, fmt.Errorf("--address cannot be %q; write an IP address, such as 203.0.113.9", o.address)
	}
	request := &scope.Described{
		From:        o.address,
		Certificate: o.principal,
		Verb:        strings.ToUpper(o.method),
		Authority:   o.host,
		Resource:    o.path,
		Headers:     map[string][]string{},
		Claims:      map[string]string{},
		RouteKeys:   map[string]string{"scope": strings.Join(o.scopes, ","), "cost": o.cost},
		RouteOrigin: "the command line",
	}
	for _, header := range o.headers {
		name, value, found := strings.Cut(header, ":")
		if !found {
			return nil, errors.New("a --header has no colon; write 'NAME: VALUE'")
		}
		name = strings.ToLower(strings.TrimSpace(name))
		request.Headers[name] = append(request.Headers[name], strings.TrimSpace(value))
	}
	for _, claim := range o.claims {
		name, value, found := strings.Cut(claim, "=")
		if !found {
			return nil, errors.New("a --claim has no equals sign; write NAME=VALUE")
		}
		request.Claims[name] = value
	}
	return request, nil
}

func printExplanation(out io.Writer, e engine.Explanation) {
	identities := newTable(out, "IDENTITY", "VALUE", "FROM")
	for _, identity := range e.Identities {
		identities.row(identity.Name, identity.Value, identity.Source)
	}
	identities.flush()

	fmt.Fprintln(out)
	if e.Route != "" {
		fmt.Fprintf(out, "Route: %s. ", e.Route)
	}
	fmt.Fprintf(out, "Cost: %d. Headers: %s.\n\n", e.Cost, e.Headers)

	limits := newTable(out, "SCOPE", "CHOSEN AS", "RATE", "ALGORITHM", "COUNT OF", "WHY")
	anyApplies := false
	for _, limit := range e.Limits {
		if limit.Applies {
			anyApplies = true
		}
		limits.row(limit.Scope, limit.Chosen, limit.Rate, limit.Algorithm, limit.Caller, limit.Why)
	}
	if len(e.Limits) > 0 {
		limits.flush()
	}
	if e.Status != 0 {
		fmt.Fprintf(out, "The request gets %d: %s\n", e.Status, printable(e.Detail))
	} else if !anyApplies {
		fmt.Fprintln(out, "No limit applies.")
	}
	for _, warning := range e.Warnings {
		fmt.Fprintln(out, "warning:", printable(warning))
	}
}
