package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"extauthz/internal/diagnostic"
	"extauthz/internal/envoylint"
	"extauthz/internal/policyfile"
	"extauthz/internal/scope"
	"extauthz/internal/store"
)

var errNoPolicy = errors.New("name the policy file, with --policy FILE")

// validation is what validate prints as JSON.
type validation struct {
	Valid       bool            `json:"valid"`
	Diagnostics diagnostic.List `json:"diagnostics"`
}

func newValidate() *cobra.Command {
	var policyPath, envoyPath string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "validate",
		Short: "List every mistake in a policy file, and in the Envoy that feeds it",
		Long: `List every mistake in a policy file, each with its line, column and fix.

With --envoy, and a policy that has no error, it also lists what that Envoy gets
wrong: a scope that cannot apply, an identity that never arrives or that a client
can forge, and settings by which a flood could switch the limits off.

The exit code is 1 if there is an error, and 0 if there are only warnings.`,
		Example: `  extauthz validate --policy policy.yaml
  extauthz validate --policy policy.yaml --envoy envoy.yaml`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if policyPath == "" {
				return errNoPolicy
			}
			p, problems := policyfile.Read(policyPath).Policy()
			if p != nil {
				problems = append(problems, checkStores(policyPath, p)...).Sorted()
			}
			var envoyProblems diagnostic.List
			if p != nil && envoyPath != "" {
				envoyProblems = envoylint.Check(envoyPath, p)
				problems = append(problems, envoyProblems...)
			}
			out := cmd.OutOrStdout()
			if asJSON {
				err = printJSON(out, validation{!problems.Failed(), append(diagnostic.List{}, problems...)})
			} else if len(problems) > 0 {
				fmt.Fprintln(out, problems)
			}
			if problems.Failed() {
				return errReported
			}
			if !asJSON {
				fmt.Fprintf(out, "%s: ok (scopes: %d)\n", policyPath, p.DefinedScopes())
			}
			if !asJSON && envoyPath != "" && len(envoyProblems) == 0 {
				fmt.Fprintf(out, "%s: ok\n", envoyPath)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&policyPath, "policy", "", "the policy `FILE`")
	cmd.Flags().StringVar(&envoyPath, "envoy", "", "a `FILE` with Envoy's bootstrap, or its admin /config_dump")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func checkStores(path string, p *scope.Policy) (problems diagnostic.List) {
	for name, named := range p.Stores {
		if err := store.Check(named.URL); err != nil {
			problems.Add(path, named.Line, named.Column, diagnostic.Error, fmt.Sprintf("store %s: %v", name, err))
		}
	}
	return problems
}
