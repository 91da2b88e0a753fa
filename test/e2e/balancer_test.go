package e2e

import (
	"testing"

	"extauthz/test/rig"
)

const byAddress = "default: api\nscopes: {api: {rate: 2/hour, by: address}}\n"

// keptApart checks that two clients have a count each, and that neither can choose another.
func keptApart(r *rig.Rig, front rig.Client) {
	r.Helper()
	first, second := front.From("127.0.0.2"), front.From("127.0.0.3")
	exhaust(r, first, "/", 2)
	for _, forged := range []string{"127.0.0.3", "192.0.2.1", "192.0.2.2, 127.0.0.1", "10.0.0.1, 10.0.0.2"} {
		refused(r, first.With("X-Forwarded-For", forged), "/", 2)
	}
	exhaust(r, second, "/", 2)
}

func TestBehindALayer7Balancer(t *testing.T) {
	t.Parallel()
	for _, trusted := range []string{"1", "[" + rig.BalancerIP + "]"} {
		t.Run(trusted, func(t *testing.T) {
			r := parallel(t)
			envoy, _ := behind(r, "memory:", byAddress+"trusted_proxies: "+trusted)
			keptApart(r, r.Client(r.Balancer(rig.Layer7, envoy.Addr)))
		})
	}
}

func TestBehindALayer4BalancerWithTheProxyProtocol(t *testing.T) {
	r := parallel(t)
	envoy, _ := behind(r, "memory:", byAddress, func(y *rig.YAML) { y.Add(rig.EnvoyListener, r.DocumentedYAML("docs/envoy.md", "listener_filters:")) })
	keptApart(r, r.Client(r.Balancer(rig.Layer4WithProxyProtocol, envoy.Addr)))
}

func TestTrustingALayer4BalancerIsReported(t *testing.T) {
	r := parallel(t)
	envoy, limiter := behind(r, "memory:", byAddress+"trusted_proxies: 1")
	client := r.Client(r.Balancer(rig.Layer4, envoy.Addr)).KeepAlive()

	for range 100 {
		client.Get("/")
	}

	equal(r, "reports", limiter.Metric(signsTotal, "sign=no_forwarded_for"), 1)
	contains(r, limiter.Log(), "PROXY protocol")
}

func TestAnUntrustedBalancerIsReportedWhateverEnvoyAppends(t *testing.T) {
	t.Parallel()
	for _, appends := range []string{"true", "false"} {
		t.Run("use_remote_address="+appends, func(t *testing.T) {
			r := parallel(t)
			envoy, limiter := behind(r, "memory:", byAddress, func(y *rig.YAML) { y.Set(rig.EnvoyHTTP+"/use_remote_address", appends) })
			reports := func() float64 { return limiter.Metric(signsTotal, "sign=ignored_forwarded_for") }

			envoy.Client().Get("/")
			envoy.Client().From("127.0.0.2").Get("/")
			equal(r, "reports with no balancer", reports(), 0)

			r.Client(r.Balancer(rig.Layer7, envoy.Addr)).From("127.0.0.2").Get("/")
			envoy.Client().With("X-Forwarded-For", "198.51.100.7").Get("/") // as a balancer at 127.0.0.1 would
			equal(r, "reports", reports(), 2)
		})
	}
}
