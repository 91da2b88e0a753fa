package e2e

// The harness: the steps of a timeline, each a request through Envoy and what it must get.

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"extauthz/test/rig"
)

const (
	get, post                = http.MethodGet, http.MethodPost
	ok, tooMany, unavailable = http.StatusOK, http.StatusTooManyRequests, http.StatusServiceUnavailable
)

// passes checks that a GET reaches the app, and is told how much is left of which limit.
func passes(r *rig.Rig, client rig.Client, path string, remaining, limit int) rig.Reply {
	r.Helper()
	return answers(r, client, path, http.StatusOK, remaining, limit)
}

// refused checks that a GET gets a 429 from the given limit.
func refused(r *rig.Rig, client rig.Client, path string, limit int) rig.Reply {
	r.Helper()
	return answers(r, client, path, http.StatusTooManyRequests, 0, limit)
}

// exhaust checks that a whole limit passes, counting down, and that one more request does not.
func exhaust(r *rig.Rig, client rig.Client, path string, limit int) {
	r.Helper()
	for remaining := limit - 1; remaining >= 0; remaining-- {
		passes(r, client, path, remaining, limit)
	}
	refused(r, client, path, limit)
}

// unlimited checks that a GET passes, and that no limit counted it.
func unlimited(r *rig.Rig, client rig.Client, path string) {
	r.Helper()
	reply := client.Get(path)
	equal(r, "GET "+path, fmt.Sprint(reply.Status, " limit=", header(reply, "X-Rate-Limit-Limit")), "200 limit=")
}

func answers(r *rig.Rig, client rig.Client, path string, status, remaining, limit int) rig.Reply {
	r.Helper()
	reply := client.Get(path)
	const format = "%d with %v of %v left"
	got := fmt.Sprintf(format, reply.Status, header(reply, "X-Rate-Limit-Remaining"), header(reply, "X-Rate-Limit-Limit"))
	if want := fmt.Sprintf(format, status, remaining, limit); got != want {
		r.Fatalf("GET %s: got %s, want %s\n%s", path, got, want, reply.Body)
	}
	return reply
}

// statuses checks the status of each of a run of requests.
func statuses(r *rig.Rig, client rig.Client, method, path string, want ...int) {
	r.Helper()
	for _, status := range want {
		call(r, client, method, path, "", status)
	}
}

// call sends any request, and checks its status.
func call(r *rig.Rig, client rig.Client, method, path, body string, status int) rig.Reply {
	r.Helper()
	reply, err := client.Do(method, path, body)
	r.Must(err)
	equal(r, method+" "+path+", which said "+reply.Body, reply.Status, status)
	return reply
}

// flood sends GETs over several connections at once, and returns every reply.
func flood(r *rig.Rig, client rig.Client, connections, each int) []rig.Reply {
	r.Helper()
	replies := make([]rig.Reply, connections*each)
	var group errgroup.Group
	for share := range slices.Chunk(replies, each) {
		connection := client.KeepAlive()
		group.Go(func() (err error) {
			for i := 0; i < len(share) && err == nil; i++ {
				share[i], err = connection.Do(http.MethodGet, "/", "")
			}
			return err
		})
	}
	r.Must(group.Wait())
	return replies
}

// untilDecided repeats a GET while it gets 503.
func untilDecided(r *rig.Rig, client rig.Client) (reply rig.Reply) {
	r.Helper()
	r.Await("the store to decide", func() bool {
		reply = client.Get("/")
		return reply.Status != unavailable
	})
	return reply
}

// awaitStore sends requests from new users until the store decides one.
func awaitStore(r *rig.Rig, envoy *rig.Envoy, limiter *rig.Extauthz) {
	r.Helper()
	before := limiter.Metric(checksTotal, "verdict=allowed")
	r.Await("the store to decide a check", func() bool {
		equal(r, "a new user's status", envoy.User(rand.Text()).Get("/").Status, http.StatusOK)
		return limiter.Metric(checksTotal, "verdict=allowed") > before
	})
}

// header joins repeats, so that a doubled header never equals the expected one.
func header(reply rig.Reply, name string) string {
	return strings.Join(reply.Header.Values(name), ",")
}

func number(r *rig.Rig, reply rig.Reply, name string) int {
	r.Helper()
	n, err := strconv.Atoi(header(reply, name))
	if err != nil {
		r.Fatalf("header %s of a %d: %v", name, reply.Status, err)
	}
	return n
}
