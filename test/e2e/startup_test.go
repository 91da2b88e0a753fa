package e2e

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestAWrongPolicyStopsStartUpWithFileLineAndFix(t *testing.T) {
	t.Parallel()
	for name, mistake := range map[string]struct {
		policy   string
		line     int
		mentions []string // what is wrong, then a word of the fix
	}{
		"unknown key":          {"scopes: {user: 1/s}\ndefaults: [user]\n", 2, []string{"defaults", "default"}},
		"unknown key of limit": {"default: [user]\nscopes:\n  user:\n    rate: 1/s\n    bye: all\n", 5, []string{"bye", "by"}},
		"unknown scope":        {"scopes: {user: 1/s}\ndefault: [usr]\n", 2, []string{"usr", "user"}},
		"unknown identity":     {"default: [user]\nscopes:\n  user: {rate: 1/s, by: addr}\n", 3, []string{"addr", "address"}},
		"ambiguous unit":       {"default: [user]\nscopes:\n  user: 5/mo\n", 3, []string{"mo", "month"}},
		"rate without period":  {"default: [user]\nscopes:\n  user: 100\n", 3, []string{"100", "period"}},
		"scope defined twice":  {"default: [user]\nscopes:\n  user: 1/s\n  user: 2/s\n", 4, []string{"user"}},
		"not YAML":             {"default: [user]\nscopes:\n\tuser: 1/s\n", 3, nil},
	} {
		t.Run(name, func(t *testing.T) {
			r := parallel(t)
			file := r.File("policy.yaml", mistake.policy)

			said := failsToStart(r, "--policy", file)

			shape := fmt.Sprintf(`(?m)^%s:%d:\d+: error: (.+; .+)$`, regexp.QuoteMeta(file), mistake.line)
			match := regexp.MustCompile(shape).FindStringSubmatch(said)
			if match == nil {
				t.Fatalf("want FILE:%d:COLUMN: error: message; fix, got:\n%s", mistake.line, said)
			}
			contains(r, match[1], mistake.mentions...)
		})
	}
}

func TestAWrongStoreURLStopsStartUpAndHidesThePassword(t *testing.T) {
	t.Parallel()
	for name, format := range map[string]string{
		"unknown scheme":             "reddis://user:%s@%s",
		"no scheme":                  "user:%s@%s",
		"port is no number":          "redis://user:%s@%sx",
		"database is no number":      "redis://user:%s@%s/first",
		"unknown option":             "redis://user:%s@%s?colour=red",
		"bad escape":                 "redis://user:%s%%zz@%s",
		"slash in password":          "redis://user:%s/x@%s",
		"no server":                  "redis://user:%[1]s@",
		"memcached login":            "memcached://user:%s@%s",
		"postgres option":            "postgres://user:%s@%s/db?sslmode=maybe",
		"postgres password in query": "postgres://%[2]s/db?password=%[1]s&connect_timeout=soon",
		"postgres slash in password": "postgres://user:%s/x@%s/db",
		"sqlite directory":           "sqlite:/no/such/directory/counts.db%.0[1]s",
		"password in query":          "redis://%[2]s/first?password=%[1]s",
	} {
		t.Run(name, func(t *testing.T) {
			r := parallel(t)
			password := rand.Text()

			said := failsToStart(r, "--rate", "1/s", "--store", fmt.Sprintf(format, password, r.Addr()))

			contains(r, said, "store")
			lacks(r, strings.ToUpper(said), password)
		})
	}
}

func TestARedisPasswordIsNeverLoggedRightOrWrong(t *testing.T) {
	r := parallel(t)
	password := rand.Text() + "+"
	redis := r.Redis("--requirepass", password)
	for given, verdict := range map[string]string{password: "allowed", rand.Text(): "degraded"} {
		limiter := r.Extauthz("--rate", "1/hour", "--store", redis.URL+"?password="+given)

		check(r, r.GRPC(limiter.Addr), connectionFrom(r, "192.0.2.1"))

		equal(r, verdict+" checks", limiter.Metric(checksTotal, "verdict="+verdict), 1)
		limiter.Stop()
		lacks(r, limiter.Log(), given)
	}
}

func TestWrongFlagsStopStartUpAndAreNamed(t *testing.T) {
	r := parallel(t)
	missing := filepath.Join(t.TempDir(), "missing.yaml")
	taken := r.App().Addr

	contains(r, failsToStart(r), "--policy", "--rate")
	contains(r, failsToStart(r, "--policy", missing), missing)
	contains(r, failsToStart(r, "--rate", "5/ms"), "--rate", "ms")
	contains(r, failsToStart(r, "--rate", "1/s", "--store-timeout", "soon"), "--store-timeout")
	contains(r, failsToStart(r, "--rate", "1/s", "--outage-share", "half"), "write split or whole")
	contains(r, failsToStart(r, "--rate", "1/s", "--listen", taken), taken)
}
