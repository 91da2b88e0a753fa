package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"extauthz/internal/store"
)

// flagCompletions completes the flags that have a few usual values.
var flagCompletions = map[string]cobra.CompletionFunc{
	"log-level": cobra.FixedCompletions([]string{"debug", "info", "warn", "error"}, cobra.ShellCompDirectiveNoFileComp),
	"store":     cobra.FixedCompletions(store.Schemes, cobra.ShellCompDirectiveNoFileComp|cobra.ShellCompDirectiveNoSpace),
}

func setUpCompletion(root *cobra.Command) {
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	root.PersistentPreRun = func(cmd *cobra.Command, _ []string) {
		// prepareToComplete changes the flags' help text, so it runs only when a shell asks for completions.
		if cmd.Name() != cobra.ShellCompRequestCmd {
			return
		}
		for _, command := range root.Commands() {
			command.Flags().VisitAll(func(flag *pflag.Flag) { prepareToComplete(command, flag) })
		}
	}
	rejectUnknownShells(root)
}

// rejectUnknownShells makes the completion command fail for a shell that it does not
// support. By default cobra prints the help and exits with 0, so a user who redirects
// the output would save the help as their completion script.
func rejectUnknownShells(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.Args = cobra.ArbitraryArgs
	completion.RunE = func(*cobra.Command, []string) error {
		return errors.New("completion needs the name of a supported shell; give bash, zsh, fish or powershell")
	}
}

// prepareToComplete registers the completions for a flag's value. It also removes
// backquotes and line breaks from the flag's description, which the shell shows.
func prepareToComplete(cmd *cobra.Command, flag *pflag.Flag) {
	placeholder, usage := pflag.UnquoteUsage(flag)
	flag.Usage = strings.ReplaceAll(usage, "\n", " ")
	complete := flagCompletions[flag.Name]
	if placeholder == "FILE" {
		complete = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	}
	if complete != nil {
		// This fails only if the flag is unknown or already registered.
		_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete)
	}
}
