// Command extauthz is a rate limiter that Envoy calls as its ext_authz server.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	_ "golang.org/x/crypto/x509roots/fallback" // for TLS from an image that has no root certificates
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
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(newServe(), newValidate(), newExplain(), newUsage(), newReset(), newOverride(), newTop(), newVersion())
	setUpCompletion(root)
	return root
}

// fillFromEnvironment gives each flag that was left out the value of EXTAUTHZ_<FLAG>.
func fillFromEnvironment(cmd *cobra.Command, _ []string) (err error) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		name := "EXTAUTHZ_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value, set := os.LookupEnv(name)
		switch {
		case !set || flag.Changed || value == "" && flag.DefValue == "":
		case value == "": // most likely a Secret that is empty by mistake
			err = errors.Join(err, fmt.Errorf("%s is set but empty; give it a value, or unset it", name))
		default:
			if problem := cmd.Flags().Set(flag.Name, strings.TrimSpace(value)); problem != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", name, problem))
			}
		}
	})
	return err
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
