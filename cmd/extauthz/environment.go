package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.uber.org/zap"

	"extauthz/internal/diagnostic"
)

const variablePrefix = "EXTAUTHZ_"

func variableOf(flag string) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// fillFromEnvironment gives each flag that was left out the value of EXTAUTHZ_<FLAG>.
func fillFromEnvironment(cmd *cobra.Command, _ []string) (err error) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		name := variableOf(flag.Name)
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

// othersVariable matches the other commands' variable, and those that Kubernetes sets for a Service named extauthz.
var othersVariable = regexp.MustCompile(`^EXTAUTHZ_ADMIN$|_PORT($|_)|_SERVICE_`)

// warnOfStrayVariables finds a misspelt EXTAUTHZ_STORE, which would leave each replica counting for itself.
func warnOfStrayVariables(cmd *cobra.Command, log *zap.Logger) {
	known := slices.Collect(flagNames(cmd, variableOf))
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, variablePrefix) && !slices.Contains(known, name) && !othersVariable.MatchString(name) {
			log.Warn(name + " is no setting; " + diagnostic.List{}.Suggest(name, slices.Values(known), "see extauthz serve --help"))
		}
	}
}
