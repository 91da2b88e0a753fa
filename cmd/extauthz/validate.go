package main

import (
	"errors"
	"fmt"
	"io"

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

// validateOptions holds the flags of the validate command.
type validateOptions struct {
	policyPath string
	envoyPath  string
	asJSON     bool
}

func newValidate() *cobra.Command {
	var options validateOptions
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
		RunE: func(cmd *cobra.Command, _ []string) error {
			return options.run(cmd.OutOrStdout())
		},
	}
	cmd.Flags().StringVar(&options.policyPath, "policy", "", "the policy `FILE`")
	cmd.Flags().StringVar(&options.envoyPath, "envoy", "", "a `FILE` with Envoy's bootstrap, or its admin /config_dump")
	cmd.Flags().BoolVar(&options.asJSON, "json", false, "print JSON")
	return cmd
}

func (o *validateOptions) run(out io.Writer) error {
	if o.policyPath == "" {
		return errNoPolicy
	}
	policy, problems := policyfile.Read(o.policyPath).Policy()
	if policy != nil {
		problems = append(problems, checkStores(o.policyPath, policy)...)
		problems = problems.Sorted()
	}
	envoyIsClean := false
	if policy != nil && o.envoyPath != "" {
		envoyProblems := envoylint.Check(o.envoyPath, policy)
		envoyIsClean = len(envoyProblems) == 0
		problems = append(problems, envoyProblems...)
	}

	if o.asJSON {
		return printValidationJSON(out, problems)
	}
	if len(problems) > 0 {
		fmt.Fprintln(out, problems)
	}
	if problems.Failed() {
		return errReported
	}
	fmt.Fprintf(out, "%s: ok (scopes: %d)\n", o.policyPath, policy.DefinedScopes())
	if envoyIsClean {
		fmt.Fprintf(out, "%s: ok\n", o.envoyPath)
	}
	return nil
}

// printValidationJSON prints the problems, and returns errReported if any of them is an error.
func printValidationJSON(out io.Writer, problems diagnostic.List) error {
	if problems == nil {
		problems = diagnostic.List{} // JSON shows this as [], and nil as null.
	}
	err := printJSON(out, validation{Valid: !problems.Failed(), Diagnostics: problems})
	if problems.Failed() {
		return errReported
	}
	return err
}

// checkStores checks the URL of each of the policy's stores, without connecting to it.
func checkStores(path string, policy *scope.Policy) diagnostic.List {
	var problems diagnostic.List
	for name, definition := range policy.Stores {
		if err := store.Check(definition.URL); err != nil {
			problems.Add(path, definition.Line, definition.Column, diagnostic.Error, fmt.Sprintf("store %s: %v", name, err))
		}
	}
	return problems
}
