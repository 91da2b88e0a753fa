package e2e

import (
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"extauthz/test/load"
	"extauthz/test/rig"
)

const limiterCluster = rig.EnvoyClusters + "/extauthz"

// operateUnder runs a check of each kind and each command that writes, under a Redis user's rights.
func operateUnder(r *rig.Rig, store string, servers ...*rig.Redis) {
	r.Helper()
	limiter := serve(r, strict, "--store", store)
	alice := r.Envoy(limiter.Addr).User("alice")

	exhaust(r, alice, "/", 3)
	operate(r, limiter, "reset", "user=alice")
	operate(r, limiter, "override", "user=alice", "--rate", "9/hour")
	passes(r, alice, "/", 8, 9)
	for _, server := range servers {
		equal(r, "what Redis denied", fmt.Sprint(server.Do("acl", "log").Val()), "[]")
		lacks(r, fmt.Sprint(server.Do("acl", "getuser", "limiter").Val()), "+@")
	}
}

func TestTheDocumentedRightsAreEnough(t *testing.T) {
	t.Parallel()
	t.Run("one server", func(t *testing.T) {
		r := parallel(t)
		redis := r.Redis()
		operateUnder(r, "redis://"+redis.AddUser(rig.AnyServer, rig.EvictionReport, "A database other than 0")+"@"+redis.Addr+"/2", redis)
	})
	t.Run("Cluster", func(t *testing.T) {
		r := parallel(t)
		cluster := r.Cluster(2)
		operateUnder(r, cluster.URL, cluster.Shards...)
	})
	t.Run("Sentinel", func(t *testing.T) {
		r := parallel(t)
		sentinel := r.Sentinel()
		operateUnder(r, sentinel.URL, append(sentinel.Sentinels, sentinel.Primary)...)
	})
}

func TestRedisBehindAShardingProxyIsExact(t *testing.T) {
	r := parallel(t)
	limiter := serve(r, "on_store_error: deny\ndefault: api\nscopes: {api: [3/hour, 9/day, {rate: 500/hour, by: all}]}", "--store", r.ShardingProxy().URL)

	result, err := load.Run(t.Context(), load.Plan{
		Addr: limiter.Addr, Call: load.Check(load.Small("api")), Callers: load.InTurn(200),
		InFlight: 100, Count: 1200, For: rig.Patience, Timeout: rig.Patience,
	})
	r.Must(err)

	equal(r, "the load", result.String(), "500 allowed, 700 refused, 0 rejected, 0 failed")
	equal(r, "store errors", limiter.Metric("extauthz_store_errors_total"), 0)
}

func TestARedisPasswordFileIsRotatedWithoutARestart(t *testing.T) {
	r := parallel(t)
	redis, second := r.Redis(), rand.Text()
	_, first, _ := strings.Cut(redis.AddUser(rig.AnyServer), ":")
	file := r.File("password", first+"\n")
	limiter := serve(r, strict, "--store", "redis://limiter@"+redis.Addr+"?password_file="+file)
	alice := r.Envoy(limiter.Addr).User("alice")
	passes(r, alice, "/", 2, 3)

	redis.Do("acl", "setuser", "limiter", "resetpass", ">"+second)
	redis.Do("client", "kill", "user", "limiter")
	limiter.AwaitLog("WRONGPASS")
	r.Must(os.WriteFile(file, []byte(second+"\r\n"), 0o600))

	equal(r, "left", number(r, untilDecided(r, alice), "X-Rate-Limit-Remaining"), 1)
	lacks(r, limiter.Log(), first, second)
}

func TestRedisOverTLSWithAPrivateCAAndAClientCertificate(t *testing.T) {
	r := parallel(t)
	ca := r.CA()
	own := ca.Issue("limiter")
	store := r.RedisOverTLS(ca)

	limiter := serve(r, strict, "--store", fmt.Sprintf("%s&tls_cert=%s&tls_key=%s", store, own.Cert, own.Key))
	exhaust(r, r.Envoy(limiter.Addr).User("alice"), "/", 3)

	serve(r, strict, "--store", store).AwaitLog("the store is down")
	serve(r, strict, "--store", store[:len(store)-len(ca.Cert)]+r.CA().Cert).AwaitLog("unknown authority")
}

func TestChecksOverMutualTLSWhoseCertificatesReload(t *testing.T) {
	r := parallel(t)
	ca, newCA := r.CA(), r.CA()
	trusted, own, envoys := r.CA(), ca.Issue("limiter"), ca.Issue("envoy")
	replace := func(path, with string) {
		content, err := os.ReadFile(with)
		r.Must(err)
		r.Must(os.WriteFile(path, content, 0o600))
	}
	replace(trusted.Cert, ca.Cert)
	limiter := r.Extauthz("--rate", "2/hour", "--tls-cert", own.Cert, "--tls-key", own.Key, "--tls-client-ca", trusted.Cert)
	envoy := r.EnvoyWith(rig.EnvoyConfig{Limiters: []string{limiter.Addr}, Edit: func(y *rig.YAML) {
		y.Add(limiterCluster, fmt.Sprintf(`
transport_socket:
  name: tls
  typed_config:
    "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
    common_tls_context:
      alpn_protocols: [h2]
      tls_certificates: [{certificate_chain: {filename: %q}, private_key: {filename: %q}}]
      validation_context: {trusted_ca: {filename: %q}}`, envoys.Cert, envoys.Key, ca.Cert))
	}})
	exhaust(r, envoy.Client(), "/", 2)

	admits := func(config *tls.Config) bool {
		config.NextProtos = []string{"h2"}
		conn, err := tls.Dial("tcp", limiter.Addr, config)
		if err == nil {
			_, err = conn.Read(make([]byte, 1)) // a refusal of our certificate comes after the handshake
			_ = conn.Close()
		}
		return err == nil
	}
	equal(r, "a client with no certificate is admitted", admits(ca.ClientConfig(nil)), false)

	renewed := newCA.Issue("limiter")
	replace(own.Cert, renewed.Cert)
	equal(r, "half replaced, the old files serve", admits(ca.ClientConfig(envoys)), true)
	replace(own.Key, renewed.Key)
	replace(trusted.Cert, newCA.Cert)
	equal(r, "the new files serve", admits(newCA.ClientConfig(newCA.Issue("envoy"))), true)
	equal(r, "the old client is admitted", admits(newCA.ClientConfig(envoys)), false)
}

func TestAUnixSocketAndEnvoysPings(t *testing.T) {
	r := parallel(t)
	dir, err := os.MkdirTemp("", "sock") //nolint:usetesting // a test's own directory has too long a path for a socket
	r.Must(err)
	t.Cleanup(func() { r.Must(os.RemoveAll(dir)) })
	path := filepath.Join(dir, "extauthz")
	stale, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	r.Must(err)
	stale.SetUnlinkOnClose(false)
	r.Must(stale.Close())

	limiter := r.Extauthz("--rate", "2/hour", "--listen", "unix:"+path)
	envoy := r.EnvoyWith(rig.EnvoyConfig{Limiters: []string{limiter.Addr}, Edit: func(y *rig.YAML) {
		y.Set(limiterCluster+"/type", "STATIC")
		y.Set(limiterCluster+"/load_assignment/endpoints/0/lb_endpoints", fmt.Sprintf("[{endpoint: {address: {pipe: {path: %q}}}}]", path))
		y.Set(limiterCluster+"/typed_extension_protocol_options/envoy.extensions.upstreams.http.v3.HttpProtocolOptions/explicit_http_config",
			"{http2_protocol_options: {connection_keepalive: {interval: 0.02s, timeout: 30s}}}")
	}})
	passes(r, envoy.Client(), "/", 1, 2)

	const pingBytes, received = 17, "cluster.extauthz.upstream_cx_rx_bytes_total"
	before := envoy.Stat(received)
	envoy.Await("many pings on an idle connection", func() bool { return envoy.Stat(received) > before+50*pingBytes })
	equal(r, "connections that were closed", envoy.Stat("cluster.extauthz.upstream_cx_destroy"), 0)
	passes(r, envoy.Client(), "/", 0, 2)
}
