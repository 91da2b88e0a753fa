package e2e

import (
	"syscall"
	"testing"

	"extauthz/test/rig"
)

// A check that hung would run into Envoy's timeout, which noCheckFailed sees.
func TestChecksAreAnsweredAndLimitedWhileRedisIsDown(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]struct{ begin, end func(*rig.Redis) }{
		"killed": {(*rig.Redis).Kill, (*rig.Redis).Restart},
		"frozen": {
			func(redis *rig.Redis) { redis.Signal(syscall.SIGSTOP) },
			func(redis *rig.Redis) { redis.Signal(syscall.SIGCONT) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := parallel(t)
			redis := r.Redis()
			limiter := serve(r, anonAndUser, "--store", redis.URL, "--store-timeout", "200ms")
			envoy := r.Envoy(limiter.Addr)
			awaitStore(r, envoy, limiter)

			fault.begin(redis)
			before := limiter.Metric(checksTotal, "verdict=degraded")
			exhaust(r, envoy.User("alice"), "/", 3)
			if degraded := limiter.Metric(checksTotal, "verdict=degraded") - before; degraded < 3 {
				t.Errorf("%v checks count as degraded, want at least the 3 that passed", degraded)
			}
			equal(r, "ready during the outage", limiter.Ready(), true)

			fault.end(redis)
			awaitStore(r, envoy, limiter)
			noCheckFailed(r, envoy)
		})
	}
}

func TestTheServerStartsBeforeRedis(t *testing.T) {
	r := parallel(t)
	redis := r.Redis()
	redis.Kill()
	limiter := serve(r, anonAndUser, "--store", redis.URL)
	envoy := r.Envoy(limiter.Addr)

	exhaust(r, envoy.User("alice"), "/", 3)

	redis.Restart()
	awaitStore(r, envoy, limiter)
	equal(r, "Redis holds a count", len(redis.Keys()) > 0, true)
	noCheckFailed(r, envoy)
}
