package e2e

import (
	"fmt"
	"strings"
	"testing"

	"extauthz/internal/admin"
	"extauthz/internal/engine"
	"extauthz/test/rig"
)

const operated = `
identity: {user: {header: x-user-id}, plan: {claim: plan}, org: {claim: org}, key: {header: x-api-key}}
default: api
scopes:
  api: [{rate: 5/hour, plans: {pro: 9/day}}, {rate: 1000/hour, by: all}]
  upload: 2/hour
  contact: [{rate: 50/day, by: org, if_missing: skip}, {rate: 2/hour, by: key, if_missing: skip}]`

// fleet is two replicas on one store, each behind an Envoy of its own, so that a test can choose.
type fleet struct {
	replicas [2]*rig.Extauthz
	envoys   [2]*rig.Envoy
}

func newFleet(r *rig.Rig, store string) (f fleet) {
	for i := range f.replicas {
		f.envoys[i], f.replicas[i] = behind(r, store, operated, route("/free", "scope: none"))
	}
	return f
}

func (f fleet) awaitOverrides(n int) {
	awaitOverrides(n, f.replicas[:]...)
}

func TestLookingSpendsNothingAndAResetFreesOneCallerEverywhere(t *testing.T) {
	onStores(t, sharedStores, func(r *rig.Rig, store string) {
		f := newFleet(r, store)
		alice, bob := f.envoys[1].User("alice"), f.envoys[1].User("bob")
		statuses(r, alice, get, "/", ok, ok, ok)
		for range 10 {
			count := operateJSON[engine.Usage](r, f.replicas[0], "usage", "user=alice", "--scope", "api").Counts[0]
			equal(r, "used and left", fmt.Sprint(count.Used, count.Remaining), "3 2")
		}
		statuses(r, alice, get, "/", ok, ok, tooMany, tooMany)
		exhaust(r, bob, "/", 5)
		exhaust(r, alice, "/upload", 2)
		contains(r, operate(r, f.replicas[0], "usage", "user=alice"),
			"api user=alice 5/hour 5 0", "refused for", "may depend on plan", "api everyone 1000/hour 10 990", "Not resolved: contact, by org. Add org=VALUE.")

		operate(r, f.replicas[0], "reset", "user=alice", "--scope", "api")

		passes(r, f.envoys[0].User("alice"), "/", 4, 5)
		r.Await("the other replica's remembered refusal to end", func() bool { return alice.Get("/").Status == ok })
		refused(r, bob, "/", 5)
		refused(r, alice, "/upload", 2)
		contains(r, operate(r, f.replicas[0], "usage", "all"), "api everyone 1000/hour 12 988")
		contains(r, operate(r, f.replicas[0], "reset", "all"), "api everyone 1000/hour 0 1000")
		contains(r, f.replicas[0].Log(), `"msg":"counts reset","caller":["user=alice"],"scope":"api"`)
	})
}

func TestAResetCoversEveryPlanAndAnAnonymousCaller(t *testing.T) {
	r := parallel(t)
	envoy, limiter := behind(r, "memory:", operated)
	pro := envoy.User("alice", `{"plan": "pro"}`)
	exhaust(r, pro, "/", 9)
	exhaust(r, envoy.Client(), "/", 5)
	contains(r, operate(r, limiter, "usage", "user=alice", "plan=pro"), "9/day 9 0")

	for _, words := range [][]string{{"usage"}, {"override", "--rate", "0/s", "--scope", "upload"}, {"reset"}} {
		const hint = "see how callers are spelt"
		contains(r, operate(r, limiter, append(words, "user=alcie")...), hint)
		lacks(r, operate(r, limiter, append(words, "address=127.0.0.1")...), hint)
	}
	exhaust(r, envoy.Client(), "/", 5)
	contains(r, operate(r, limiter, "reset", "user=alice", "--scope", "upload"), "Nothing was counted for user=alice in upload.")
	contains(r, operate(r, limiter, "reset", "user=alice"), "Reset the counts of user=alice in api.")
	operate(r, limiter, "reset", "address=::ffff:127.0.0.1")

	passes(r, pro, "/", 8, 9)
	passes(r, envoy.Client(), "/", 4, 5)
	for want, args := range map[string][]string{
		"write address=VALUE or user=VALUE": {"usage", "alice"}, `did you mean "upload"`: {"reset", "user=a", "--scope", "uplod"},
		"not one address": {"override", "address=10.0.0.0/8", "--rate", "0/s"}, "no such override": {"override", "user=a", "--remove"},
		"not a rate": {"override", "user=a", "--rate", "5"}, "with --rate or --remove": {"override", "user=a"},
		`did you mean "api"`: {"override", "--file", r.File("rates.csv", "user,rate\na,1/s"), "--scope", "apy"},
	} {
		contains(r, command(r, 1, append(args, "--admin", limiter.AdminAddr)...), want)
	}
	contains(r, command(r, 1, "top", "--admin", limiter.MetricsAddr), "--admin-listen")
}

func TestOverridesReachEveryReplicaAndSurviveRestarts(t *testing.T) {
	onStores(t, []string{"redis", "postgres", "sqlite"}, func(r *rig.Rig, store string) {
		f := newFleet(r, store)
		alice, mallory := f.envoys[1].User("alice"), f.envoys[1].User("mallory")
		exhaust(r, alice, "/upload", 2)

		operate(r, f.replicas[0], "override", "user=alice", "--rate", "4/hour", "--scope", "upload")
		operate(r, f.replicas[0], "override", "user=mallory", "--rate", "0/s", "--for", "1h")
		f.awaitOverrides(2)

		passes(r, alice, "/upload", 1, 4)
		passes(r, alice, "/", 4, 5)
		refused(r, mallory, "/free", 0)
		contains(r, operate(r, f.replicas[1], "override", "--list"), "user=alice upload 4/hour never", "user=mallory (every) 0/s 2")
		contains(r, f.replicas[0].Log(), `"msg":"override set","caller":"user=mallory"`)

		contains(r, operate(r, f.replicas[0], "override", "user=mallory", "--rate", "9/day", "--scope", "upload"), "still has 0/s in every scope")
		contains(r, command(r, 1, "override", "user=alice", "--remove", "--admin", f.replicas[0].AdminAddr), "no such override", "still has 4/hour in upload")
		lacks(r, operate(r, f.replicas[0], "usage", "user=mallory"), "passes")
		operate(r, f.replicas[0], "override", "user=mallory", "--remove", "--scope", "upload")

		restarted, _ := behind(r, store, operated)
		refused(r, restarted.User("mallory"), "/", 0)

		operate(r, f.replicas[1], "override", "user=mallory", "--remove")
		f.awaitOverrides(1)
		passes(r, f.envoys[0].User("mallory"), "/", 4, 5)

		operate(r, f.replicas[0], "override", "user=mallory", "--rate", "0/s", "--for", "1s")
		r.Await("the block to expire", func() bool { return f.envoys[0].User("mallory").Get("/").Status == ok })
	})
}

func TestOverridesOutlastAnOutageAndARedisThatComesBackEmpty(t *testing.T) {
	r := parallel(t)
	redis := r.Redis()
	f := newFleet(r, redis.URL)
	operate(r, f.replicas[0], "override", "user=mallory", "--rate", "0/s")
	f.awaitOverrides(1)

	redis.Kill()
	f.replicas[1].AwaitLog("overrides cannot be read")
	refused(r, f.envoys[1].User("mallory"), "/", 0)
	contains(r, command(r, 1, "override", "user=bob", "--rate", "0/s", "--admin", f.replicas[0].AdminAddr), "the store gave no answer")
	contains(r, f.replicas[0].Log(), `"msg":"not confirmed: override set"`)

	redis.Restart()
	r.Await("the overrides to be written back", func() bool { return redis.Client.Exists(t.Context(), "extauthz:2:overrides").Val() == 1 })
	fresh, _ := behind(r, redis.URL, operated)
	refused(r, fresh.User("mallory"), "/", 0)
}

func TestAStoreThatCannotKeepOverridesSaysSo(t *testing.T) {
	r := parallel(t)
	block := []string{"override", "user=a", "--rate", "0/s", "--admin"}
	for _, store := range []string{r.Memcached().URL, "none:"} {
		contains(r, command(r, 1, append(block, serve(r, strict, "--store", store).AdminAddr)...), "cannot hold overrides")
	}
	contains(r, command(r, 0, append(block, serve(r, strict).AdminAddr)...), "this replica only")
}

func TestAFileOfOverridesLoadsWholeOrNotAtAll(t *testing.T) {
	r := parallel(t)
	f := newFleet(r, r.Cluster(3).URL)
	rows := quickOrLong(5000, 200_000)
	var file strings.Builder
	file.WriteString("\ufeffUser ID;Rate;Notes\r\n")
	for i := range rows {
		fmt.Fprintf(&file, "u%d;%d/day;\r\n", i, i+1)
	}

	bad := r.File("bad.csv", file.String()+"x;5/mo;\r\ny;;\r\n")
	contains(r, command(r, 1, "override", "--file", bad, "--admin", f.replicas[0].AdminAddr),
		"no override was set", fmt.Sprintf("%s:%d:", bad, rows+2), fmt.Sprintf("%s:%d:", bad, rows+3))
	equal(r, "overrides", operateJSON[admin.List](r, f.replicas[1], "override", "--list").Total, 0)

	contains(r, operate(r, f.replicas[0], "override", "--file", r.File("good.csv", file.String()), "--scope", "upload"),
		fmt.Sprintf("Sent all %d lines", rows+1), fmt.Sprintf("Overrides set: %d.", rows), "ignored: Notes")
	f.awaitOverrides(rows)
	passes(r, f.envoys[1].User("u4000"), "/upload", 4000, 4001)
}

func TestABlockedAddressHoldsItsSignedInUsers(t *testing.T) {
	r := parallel(t)
	envoy, limiter := behind(r, "memory:", operated)
	operate(r, limiter, "override", "address=127.0.0.1", "--rate", "0/s")

	refused(r, envoy.User("alice"), "/", 0)
	passes(r, envoy.User("alice").From("127.0.0.2"), "/", 4, 5)
	contains(r, operate(r, limiter, "usage", "user=alice", "address=127.0.0.1"), "blocked")
}

func TestTopNamesCallersButNoSecretAndNoEscapeCode(t *testing.T) {
	r := parallel(t)
	envoy, limiter := behind(r, "memory:", operated)
	statuses(r, envoy.User("bob", `{"org": "\u001b[2Jacme"}`), get, "/contact", ok)
	contains(r, operate(r, limiter, "top"), "No caller stands out as refused.")
	statuses(r, envoy.User("alice"), get, "/upload", ok, ok, tooMany, tooMany)
	keyed := envoy.Client().With("x-api-key", "hunter2")
	exhaust(r, keyed, "/contact", 2)

	text := operate(r, limiter, "top")
	contains(r, text, "On one replica", `"org=\x1b[2Jacme"`)
	heaviest, mostRefused, _ := strings.Cut(text, "MOST REFUSED")
	contains(r, heaviest, "upload user=alice 4")
	contains(r, mostRefused, "upload user=alice 2")
	lacks(r, mostRefused, "acme")
	hidden := operateJSON[admin.Top](r, limiter, "top", "--scope", "contact").Scopes[0].MostRefused[0].Name

	text += operate(r, limiter, "reset", hidden)
	passes(r, keyed, "/contact", 1, 2)
	text += operate(r, limiter, "usage", "key=hunter2") + operate(r, limiter, "override", "key=hunter2", "--rate", "0/s") + operate(r, limiter, "override", "--list")
	refused(r, keyed, "/", 0)
	text += operate(r, limiter, "override", hidden, "--remove")
	passes(r, keyed, "/contact", 0, 2)
	lacks(r, text+limiter.Log()+r.Client(limiter.AdminAddr).Get("/v1/status").Body, "hunter2", "\x1b")
}
