// Command extauthz is a rate limiter that Envoy calls as its ext_authz server.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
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
	root.SetFlagErrorFunc(addFixToFlagError)
	simplifyBooleanFlagHelp(root)
	root.AddCommand(newServe(), newValidate(), newExplain(), newUsage(), newReset(), newOverride(), newTop(), newVersion())
	setUpCompletion(root)
	rejectUnknownHelpTopics(root)
	return root
}

// rejectUnknownHelpTopics makes "extauthz help X" fail if X is not a command. By default it exits with 0.
func rejectUnknownHelpTopics(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Args = func(_ *cobra.Command, topic []string) error {
		_, _, err := root.Find(topic)
		return err
	}
}
