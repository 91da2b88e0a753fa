package redis

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
	"go.uber.org/zap"

	"extauthz/internal/certs"
	"extauthz/internal/store/storeurl"
)

// Config is a store's URL, read.
type Config struct {
	name    string
	options *goredis.UniversalOptions
}

// Parse reads url. It takes only the settings below, not go-redis's own, whose
// retries could count one request four times.
func Parse(url *storeurl.URL) (Config, error) {
	if url.Host == "" {
		return Config{}, fmt.Errorf("it names no server; write %s://HOST:PORT", url.Scheme)
	}
	transport, topology, _ := strings.Cut(url.Scheme, "+")
	options := &goredis.UniversalOptions{
		Addrs:                    url.Addresses("6379"),
		Protocol:                 2, // RESP3 adds a look for pushed messages to every round trip
		MaxRetries:               -1,
		MinRetryBackoff:          -1, // a redirection is followed at once
		MaxRetryBackoff:          -1,
		DialerRetries:            1,
		ContextTimeoutEnabled:    true,
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
	err := errors.Join(setLogin(options, url, topology), setDatabase(options, url, topology))
	if transport == "rediss" {
		err = errors.Join(err, setTLS(options, url))
	}
	switch topology {
	case "sentinel":
		options.Addrs = url.Addresses("26379")
		if options.MasterName = url.Take("master_name"); options.MasterName == "" {
			err = errors.Join(err, errors.New("the primary has no name; add ?master_name=NAME, as in Sentinel's monitor line"))
		}
	case "cluster":
		options.IsClusterMode = true
	default:
		if len(options.Addrs) > 1 {
			err = errors.Join(err, errors.New("it names several servers; name one, or use redis+cluster:// or redis+sentinel://"))
		}
	}
	return Config{url.Host, options}, errors.Join(err, url.NoneLeft())
}

func (c Config) newClient(patience time.Duration) goredis.UniversalClient {
	c.options.ReadTimeout, c.options.WriteTimeout = patience, patience
	// DialTimeout also covers asking a Sentinel, and go-redis leaves a silent one only if the
	// wait for it ends first.
	c.options.Dialer = goredis.NewDialer(&goredis.Options{DialTimeout: patience, TLSConfig: c.options.TLSConfig})
	c.options.DialTimeout = patience * 5 / 4
	return goredis.NewUniversalClient(c.options)
}

func setDatabase(options *goredis.UniversalOptions, url *storeurl.URL, topology string) error {
	number := cmp.Or(strings.Trim(url.Path, "/"), "0")
	if _, err := fmt.Sscanf(number+"\n", "%d\n", &options.DB); err != nil || options.DB < 0 {
		return errors.New("its path is not a database number; write /0, or leave the path out")
	}
	if topology == "cluster" && options.DB != 0 {
		return errors.New("a Cluster has only database 0; leave the path out")
	}
	return nil
}

// setLogin takes the login before the @ for every server, unless the query has
// another for the data nodes. A password file is read for each new connection,
// so it can be rotated.
func setLogin(options *goredis.UniversalOptions, url *storeurl.URL, topology string) error {
	user := url.User.Username()
	password, _ := url.User.Password()
	if topology == "sentinel" {
		options.SentinelUsername, options.SentinelPassword = user, password
	}
	user, password = cmp.Or(url.Take("username"), user), cmp.Or(url.Take("password"), password)
	options.Username, options.Password = user, password
	file := url.Take("password_file")
	if file == "" {
		if user != "" && password == "" {
			return errors.New("it has a user but no password; write USER:PASSWORD@, :PASSWORD@, or add ?password_file=PATH")
		}
		return nil
	}
	options.CredentialsProviderContext = func(context.Context) (string, string, error) {
		content, err := os.ReadFile(file)
		if err != nil {
			return "", "", fmt.Errorf("password_file: %w", err)
		}
		return user, strings.TrimRight(string(content), "\r\n"), nil
	}
	_, _, err := options.CredentialsProviderContext(context.Background())
	return err
}

func setTLS(options *goredis.UniversalOptions, url *storeurl.URL) (err error) {
	files := certs.Files{CA: url.Take("tls_ca"), Cert: url.Take("tls_cert"), Key: url.Take("tls_key")}
	var config *tls.Config
	if config, err = files.ClientConfig(); err == nil {
		config.ServerName = url.Take("tls_server_name")
		options.TLSConfig = config
	}
	return err
}

// LogTo sends go-redis's own messages, which repeat what the store's monitor
// says once, to log at debug level. It holds for the whole process.
func LogTo(log *zap.Logger) { goredis.SetLogger(debugLog{log.Sugar()}) }

type debugLog struct{ log *zap.SugaredLogger }

func (d debugLog) Printf(_ context.Context, format string, args ...any) {
	d.log.Debugf(format, args...)
}
