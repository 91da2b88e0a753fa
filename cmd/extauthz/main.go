// Command extauthz is a rate limiter that Envoy calls as its ext_authz server.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	_ "golang.org/x/crypto/x509roots/fallback" // for TLS from an image that has no root certificates

	"extauthz/internal/diagnostic"
)

// errReported ends a command that has already said what is wrong.
var errReported = errors.New("reported")

func main() {
	if err := newRoot().Execute(); err != nil {
		if !errors.Is(err, errReported) {
			fmt.Fprintln(os.Stderr, "extauthz:", err)
		}
		os.Exit(1)
	}
}

func newRoot() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:           "extauthz",
		Short:         "A rate limiter that Envoy calls as its ext_authz server",
		Long:          "A rate limiter that Envoy calls as its ext_authz server.\n\nTo begin, run: extauthz serve --rate 100/min",
		Version:       fullVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		fix := "see " + cmd.CommandPath() + " --help"
		if unknown := new(pflag.NotExistError); errors.As(err, &unknown) {
			fix = diagnostic.List{}.Suggest("--"+unknown.GetSpecifiedName(), flagNames(cmd, func(name string) string { return "--" + name }), fix)
		}
		return fmt.Errorf("%w; %s", err, fix)
	})
	// pflag would list each switch as --json[=true|false].
	cobra.AddTemplateFunc("plainSwitches", strings.NewReplacer("[=true|false]", strings.Repeat(" ", len("[=true|false]"))).Replace)
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages |", ".FlagUsages | plainSwitches |"))
	root.AddCommand(newServe(), newValidate(), newExplain(), newUsage(), newReset(), newOverride(), newTop(), newVersion())
	setUpCompletion(root)
	// Left alone, help exits with 0 for a command that does not exist.
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Args = func(_ *cobra.Command, topic []string) error {
		_, _, err := root.Find(topic)
		return err
	}
	return root
}

// flagNames yields the name of each of a command's flags, as spell writes it.
func flagNames(cmd *cobra.Command, spell func(string) string) iter.Seq[string] {
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, spell(flag.Name)) })
	return slices.Values(names)
}

// noArguments does not repeat a stray argument, which may be a URL with a password.
func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes only flags, as in:\n%s", cmd.Name(), cmd.Example)
	}
	return nil
}

func printJSON[T any](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
