package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"extauthz/internal/store"
)

// flagValues are offered for the flags that have a few usual ones.
var flagValues = map[string]cobra.CompletionFunc{
	"log-level": cobra.FixedCompletions([]string{"debug", "info", "warn", "error"}, cobra.ShellCompDirectiveNoFileComp),
	"store":     cobra.FixedCompletions(store.Schemes, cobra.ShellCompDirectiveNoFileComp|cobra.ShellCompDirectiveNoSpace),
}

func setUpCompletion(root *cobra.Command) {
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	root.PersistentPreRun = func(cmd *cobra.Command, _ []string) {
		if cmd.Name() == cobra.ShellCompRequestCmd {
			for _, command := range root.Commands() {
				command.Flags().VisitAll(func(flag *pflag.Flag) { prepareToComplete(command, flag) })
			}
		}
	}
	// Left alone, an unknown shell gets the help text and exit code 0, which a redirect would save as the script.
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.Args = cobra.ArbitraryArgs
	completion.RunE = func(*cobra.Command, []string) error {
		return errors.New("completion needs a shell that it knows; give bash, zsh, fish or powershell")
	}
}

// prepareToComplete says what a flag's value can be, and takes the help's markup out of its description.
func prepareToComplete(cmd *cobra.Command, flag *pflag.Flag) {
	kind, usage := pflag.UnquoteUsage(flag)
	flag.Usage = strings.ReplaceAll(usage, "\n", " ")
	values := flagValues[flag.Name]
	if kind == "FILE" {
		values = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	}
	if values != nil {
		_ = cmd.RegisterFlagCompletionFunc(flag.Name, values) // it fails only for an unknown flag, or a second time
	}
}
