package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"extauthz/internal/gctune"
	"extauthz/internal/server"
	"extauthz/internal/store"
	"extauthz/internal/store/redis"
	"extauthz/internal/throttle"
)

// serveFlags are the flags of serve. Some go straight into the config, and the others are text to be parsed.
type serveFlags struct {
	server.Config
	rate        string
	outageShare string
	logLevel    string
}

func newServe() *cobra.Command {
	var config serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Answer Envoy's checks",
		Long: `Answer Envoy's checks, by a policy file or by one rate for every address.

Each flag is also an environment variable: --store-prefix is EXTAUTHZ_STORE_PREFIX.
The policy file is reloaded when it changes, and on SIGHUP.`,
		Example: `  extauthz serve --rate 100/min
  extauthz serve --policy policy.yaml --store redis://127.0.0.1:6379`,
		Args:    noArguments,
		PreRunE: fillFromEnvironment,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := config.check(); err != nil {
				return err
			}
			if err := config.complete(cmd.Flags().Changed("drain-delay")); err != nil {
				return err
			}
			warnOfStrayVariables(cmd, config.Log)
			return serve(cmd.Context(), config.Config)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&config.Policy.Path, "policy", "", "the policy `FILE`")
	flags.StringVar(&config.rate, "rate", "", "with no policy file, the `RATE` for every address, such as 100/min")
	flags.BoolVar(&config.Shadow, "shadow", false, "count as usual, but refuse nothing and send no headers")
	flags.StringVar(&config.Store, "store", "memory:", "where counts are kept: a `URL` that starts with one of\n"+strings.Join(store.Schemes, " "))
	flags.StringVar(&config.StorePrefix, "store-prefix", "extauthz", "the `PREFIX` of every key; servers that share it share their counts")
	flags.DurationVar(&config.StoreTimeout, "store-timeout", 100*time.Millisecond, "how long a store may take over one round trip")
	flags.StringVar(&config.outageShare, "outage-share", "",
		"the `SHARE` of what a caller had left that a replica passes while a store is away:\nsplit or whole; unless given, whole on loopback or a Unix socket")
	flags.StringVar(&config.Listen, "listen", "127.0.0.1:9191", "the `ADDRESS` for Envoy's checks: HOST:PORT or unix:PATH")
	flags.StringVar(&config.MetricsListen, "metrics-listen", "127.0.0.1:9192", "the `ADDRESS` for /metrics, /healthz and /readyz, or off")
	flags.StringVar(&config.AdminListen, "admin-listen", "127.0.0.1:9193", "the `ADDRESS` for the status page and the admin API, or off")
	flags.StringVar(&config.AdminToken, "admin-token", "", "the `TOKEN` that the admin port demands; required off loopback")
	flags.DurationVar(&config.OverridesWait, "overrides-wait", 30*time.Second, "how long a new replica stays unready while it cannot read the overrides")
	flags.StringVar(&config.TLS.Cert, "tls-cert", "", "serve checks over TLS, with the certificate in this PEM `FILE`")
	flags.StringVar(&config.TLS.Key, "tls-key", "", "the PEM `FILE` with that certificate's key")
	flags.StringVar(&config.TLS.CA, "tls-client-ca", "", "demand a client certificate from a CA in this PEM `FILE`")
	flags.DurationVar(&config.DrainDelay, "drain-delay", 5*time.Second,
		"how long to go on answering after SIGTERM, while not ready;\nunless given, 0 on loopback or a Unix socket")
	flags.DurationVar(&config.MaxConnectionAge, "max-connection-age", time.Minute,
		"how soon proxies are asked to reconnect, which spreads them over\nreplicas behind one address; 0 for never")
	flags.StringVar(&config.logLevel, "log-level", "info", "the least `LEVEL` to log: debug, info, warn or error")
	return cmd
}

func (f *serveFlags) check() error {
	switch {
	case (f.Policy.Path == "") == (f.rate == ""):
		return errors.New("give either --policy FILE, or --rate N/period to limit every address")
	case f.StoreTimeout <= 0:
		return errors.New("--store-timeout must be above zero; write one such as 100ms")
	case f.MaxConnectionAge < 0:
		return errors.New("--max-connection-age is below zero; write one such as 1m, or 0 for never")
	}
	return nil
}

// complete parses the flags that are text, and sets the defaults that depend on --listen.
func (f *serveFlags) complete(hasDrainDelay bool) (err error) {
	if f.rate != "" {
		f.Policy.Rate, err = throttle.ParseRate(f.rate)
		if err != nil {
			return fmt.Errorf("--rate: %w", err)
		}
	}

	// A replica that listens only locally serves one proxy, which has no other replica to turn to.
	besideItsProxy := server.IsLocal(f.Listen)
	if besideItsProxy && !hasDrainDelay {
		f.DrainDelay = 0
	}
	switch f.outageShare {
	case "":
		f.SplitInOutage = !besideItsProxy
	case "split", "whole":
		f.SplitInOutage = f.outageShare == "split"
	default:
		return fmt.Errorf("--outage-share cannot be %q; write split or whole", f.outageShare)
	}

	level, err := zapcore.ParseLevel(f.logLevel)
	if err != nil {
		return fmt.Errorf("--log-level cannot be %q; write debug, info, warn or error", f.logLevel)
	}
	f.Log = newLogger(level)
	f.Audit = newLogger(zap.InfoLevel).Named("audit")
	return nil
}

func newLogger(level zapcore.Level) *zap.Logger {
	format := zap.NewProductionEncoderConfig()
	format.EncodeTime = zapcore.ISO8601TimeEncoder
	format.EncodeDuration = zapcore.StringDurationEncoder
	return zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(format), zapcore.Lock(os.Stderr), level))
}

func serve(ctx context.Context, config server.Config) error {
	gctune.Start()
	redis.LogTo(config.Log)
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)
	config.Version = version
	config.Reload = reload
	return server.Run(ctx, config)
}
