package main

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"extauthz/internal/diagnostic"
)

// addFixToFlagError adds the closest known flag to err, or else points to the help.
func addFixToFlagError(cmd *cobra.Command, err error) error {
	fix := "see " + cmd.CommandPath() + " --help"
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		name := withDashes(unknown.GetSpecifiedName())
		fix = diagnostic.List{}.Suggest(name, flagNames(cmd, withDashes), fix)
	}
	return fmt.Errorf("%w; %s", err, fix)
}

func withDashes(flag string) string { return "--" + flag }

// simplifyBooleanFlagHelp makes the help show --json where pflag would show --json[=true|false].
func simplifyBooleanFlagHelp(root *cobra.Command) {
	const suffix = "[=true|false]"
	padding := strings.Repeat(" ", len(suffix)) // Spaces keep the columns aligned.
	cobra.AddTemplateFunc("hideBooleanValues", func(usage string) string {
		return strings.ReplaceAll(usage, suffix, padding)
	})
	template := strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages |", ".FlagUsages | hideBooleanValues |")
	root.SetUsageTemplate(template)
}

// flagNames yields the name of each of a command's flags, as spell writes it.
func flagNames(cmd *cobra.Command, spell func(string) string) iter.Seq[string] {
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, spell(flag.Name)) })
	return slices.Values(names)
}

// noArguments refuses positional arguments. Unlike cobra.NoArgs, it does not print
// the argument, which may be a URL with a password.
func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes only flags, as in:\n%s", cmd.Name(), cmd.Example)
	}
	return nil
}
