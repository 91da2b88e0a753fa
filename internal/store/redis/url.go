package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"extauthz/internal/certs"
	"extauthz/internal/store/storeurl"
)

// disabled switches a go-redis setting off. Zero would select its default.
const disabled = -1

// Config holds the settings from a Redis store's URL.
type Config struct {
	name    string
	options *goredis.UniversalOptions
}

// Parse reads the settings from url. It does not accept go-redis's own URL
// parameters, because go-redis's retries could count one request four times.
func Parse(url *storeurl.URL) (Config, error) {
	if url.Host == "" {
		return Config{}, fmt.Errorf("it names no server; write %s://HOST:PORT", url.Scheme)
	}
	transport, topology, _ := strings.Cut(url.Scheme, "+")
	options := &goredis.UniversalOptions{
		Addrs:                    url.Addresses("6379"),
		Protocol:                 2, // RESP3 would check for push messages on every round trip.
		MaxRetries:               disabled,
		MinRetryBackoff:          disabled, // A redirection is followed at once.
		MaxRetryBackoff:          disabled,
		DialerRetries:            1,
		ContextTimeoutEnabled:    true,
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}

	// Every step runs, so that all the mistakes in the URL are reported together.
	loginErr := setLogin(options, url, topology)
	databaseErr := setDatabase(options, url, topology)
	var tlsErr error
	if transport == "rediss" {
		tlsErr = setTLS(options, url)
	}
	topologyErr := setTopology(options, url, topology)
	err := errors.Join(loginErr, databaseErr, tlsErr, topologyErr, url.NoneLeft())
	return Config{name: url.Host, options: options}, err
}

// setLogin uses the login before the @ for every server. The username and
// password parameters replace it for the data nodes, but not for Sentinels.
func setLogin(options *goredis.UniversalOptions, url *storeurl.URL, topology string) error {
	user := url.User.Username()
	password, _ := url.User.Password()
	if topology == "sentinel" {
		options.SentinelUsername = user
		options.SentinelPassword = password
	}
	options.Username = cmp.Or(url.Take("username"), user)
	options.Password = cmp.Or(url.Take("password"), password)

	path := url.Take("password_file")
	if path != "" {
		return setPasswordFile(options, path)
	}
	if options.Username != "" && options.Password == "" {
		return errors.New("it has a user but no password; write USER:PASSWORD@, :PASSWORD@, or add ?password_file=PATH")
	}
	return nil
}

// setPasswordFile has each new connection read the file, so that the password can be rotated.
func setPasswordFile(options *goredis.UniversalOptions, path string) error {
	user := options.Username
	options.CredentialsProviderContext = func(context.Context) (string, string, error) {
		content, err := os.ReadFile(path)
		if err != nil {
			return "", "", fmt.Errorf("password_file: %w", err)
		}
		return user, strings.TrimRight(string(content), "\r\n"), nil
	}
	// Reading the file once now reports a wrong path at start-up.
	_, _, err := options.CredentialsProviderContext(context.Background())
	return err
}

func setDatabase(options *goredis.UniversalOptions, url *storeurl.URL, topology string) error {
	number := cmp.Or(strings.Trim(url.Path, "/"), "0")
	// The newline makes Sscanf refuse any text after the number.
	_, err := fmt.Sscanf(number+"\n", "%d\n", &options.DB)
	if err != nil || options.DB < 0 {
		return errors.New("its path is not a database number; write /0, or leave the path out")
	}
	if topology == "cluster" && options.DB != 0 {
		return errors.New("a Cluster has only database 0; leave the path out")
	}
	return nil
}

func setTLS(options *goredis.UniversalOptions, url *storeurl.URL) error {
	files := certs.Files{CA: url.Take("tls_ca"), Cert: url.Take("tls_cert"), Key: url.Take("tls_key")}
	config, err := files.ClientConfig()
	if err != nil {
		return err
	}
	config.ServerName = url.Take("tls_server_name")
	options.TLSConfig = config
	return nil
}

func setTopology(options *goredis.UniversalOptions, url *storeurl.URL, topology string) error {
	switch topology {
	case "sentinel":
		options.Addrs = url.Addresses("26379")
		options.MasterName = url.Take("master_name")
		if options.MasterName == "" {
			return errors.New("the primary has no name; add ?master_name=NAME, as in Sentinel's monitor line")
		}
	case "cluster":
		options.IsClusterMode = true
	default:
		if len(options.Addrs) > 1 {
			return errors.New("it names several servers; name one, or use redis+cluster:// or redis+sentinel://")
		}
	}
	return nil
}
