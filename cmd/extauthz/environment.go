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
func fillFromEnvironment(cmd *cobra.Command, _ []string) error {
	var errs []error
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if err := fillFlag(cmd.Flags(), flag); err != nil {
			errs = append(errs, err)
		}
	})
	return errors.Join(errs...)
}

func fillFlag(flags *pflag.FlagSet, flag *pflag.Flag) error {
	name := variableOf(flag.Name)
	value, isSet := os.LookupEnv(name)
	if !isSet || flag.Changed {
		return nil
	}
	if value == "" {
		if flag.DefValue == "" {
			return nil
		}
		// The likely cause is a Kubernetes Secret that is empty by mistake. Using the default would hide that.
		return fmt.Errorf("%s is set but empty; give it a value, or unset it", name)
	}
	if err := flags.Set(flag.Name, strings.TrimSpace(value)); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// unrelatedVariable matches variables that have our prefix but are not meant for serve:
// the one that other commands read, and those that Kubernetes sets for a Service named extauthz.
var unrelatedVariable = regexp.MustCompile(`^EXTAUTHZ_ADMIN$|_PORT($|_)|_SERVICE_`)

// warnOfStrayVariables logs each EXTAUTHZ_ variable that matches no flag. A misspelt
// EXTAUTHZ_STORE, for example, would silently leave each replica with its own counts.
func warnOfStrayVariables(cmd *cobra.Command, log *zap.Logger) {
	known := slices.Collect(flagNames(cmd, variableOf))
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if !strings.HasPrefix(name, variablePrefix) {
			continue
		}
		if slices.Contains(known, name) || unrelatedVariable.MatchString(name) {
			continue
		}
		fix := diagnostic.List{}.Suggest(name, slices.Values(known), "see extauthz serve --help")
		log.Warn(name + " is no setting; " + fix)
	}
}
