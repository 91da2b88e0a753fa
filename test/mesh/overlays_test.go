package mesh

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"testing"

	"extauthz/test/rig"
)

// What every overlay's policy allows one caller in a day.
const (
	uploads   = 20
	anonymous = 100
)

func TestIstioGateway(t *testing.T) { testOverlay(t, "istio-gateway", attachIstioGateway, countsUsers) }
func TestIstioSidecar(t *testing.T) { testOverlay(t, "istio-sidecar", attachIstioSidecar, countsUsers) }
func TestIstioCustom(t *testing.T) {
	testOverlay(t, "istio-custom", attachIstioCustom, countsAddresses)
}
func TestEnvoyGateway(t *testing.T) { testOverlay(t, "envoy-gateway", attachEnvoyGateway, countsUsers) }

func testOverlay(t *testing.T, overlay string, attach func(*site), countsCallers func(*site) error) {
	s := newSite(rig.New(t), overlay)
	attach(s)
	for name, trial := range map[string]func(*site) error{
		"scopes apply":                    scopesApply,
		"no spelling of a path is laxer":  respellingsDodgeNothing,
		"a session in a path works":       sessionInPathWorks,
		"preflights are counted apart":    preflightsAreCountedApart,
		"two replicas share one count":    replicasShareOneCount,
		"the 429 has its headers":         refusalHasItsHeaders,
		"a forged identity gains nothing": forgeryGainsNothing,
		"callers are told apart":          countsCallers,
		"the breakers are lifted":         breakersAreLifted,
		"a flood does not fail open":      floodIsLimited,
	} {
		if err := s.onTime(trial); err != nil {
			t.Errorf("%s: %v", name, err)
		} else {
			t.Logf("%s: ok", name)
		}
	}
	s.manifests.Validate("--envoy", s.File("config_dump.json", s.admin.Get("/config_dump").Body))
	// These end the replicas, so no trial can follow them.
	for _, trial := range []func(*site) error{stoppingAReplicaFailsNothingOpen, aFrozenReplicaIsGivenUp, failingOpenAlerts} {
		if err := trial(s); err != nil {
			t.Error(err)
		}
	}
}

// expect compares a reply's status, and the limit that its headers describe.
func expect(what string, reply rig.Reply, status, limit, remaining int) error {
	got := fmt.Sprintf("%d with %s of %s left", reply.Status, reply.Header.Get("X-Rate-Limit-Remaining"), reply.Header.Get("X-Rate-Limit-Limit"))
	if want := fmt.Sprintf("%d with %d of %d left", status, remaining, limit); got != want {
		return fmt.Errorf("%s got %s, want %s", what, got, want)
	}
	return nil
}

// spendUploads uses up a caller's limit, and returns the reply to one more request.
func spendUploads(caller rig.Client) (rig.Reply, error) {
	for left := uploads - 1; left >= 0; left-- {
		if err := expect("an upload", caller.Get("/upload"), http.StatusOK, uploads, left); err != nil {
			return rig.Reply{}, err
		}
	}
	reply := caller.Get("/upload")
	return reply, expect("one upload too many", reply, http.StatusTooManyRequests, uploads, 0)
}

func scopesApply(s *site) error {
	caller := s.stranger().WithToken(s.app.Token(s.newUser()))
	return errors.Join(
		expect("/upload", caller.Get("/upload"), http.StatusOK, uploads, uploads-1),
		expect("/contact", caller.Get("/contact"), http.StatusOK, 200, 199),
		expect("a route with no scope", s.stranger().Get("/"), http.StatusOK, anonymous, anonymous-1),
	)
}

func respellingsDodgeNothing(s *site) error {
	caller := s.stranger()
	_, err := spendUploads(caller)
	for _, path := range []string{"//upload", "/%2Fupload", "/%75pload", "/upload;x", "/upload.json", "/upload.json;x", "/UPLOAD"} {
		err = errors.Join(err, expect(path, caller.Get(path), http.StatusTooManyRequests, uploads, 0))
	}
	for _, path := range []string{"/;x/upload", "/a/..;/upload"} {
		if status := caller.Get(path).Status; status != http.StatusTooManyRequests && status != http.StatusBadRequest {
			err = errors.Join(err, fmt.Errorf("%s got %d", path, status))
		}
	}
	return err
}

func sessionInPathWorks(s *site) error {
	return expect("a path with a session", s.stranger().Get("/cart;jsessionid=1"), http.StatusOK, anonymous, anonymous-1)
}

func preflightsAreCountedApart(s *site) error {
	if s.overlay == "istio-custom" { // its limits go by address, so they count preflights too
		return nil
	}
	caller := s.stranger()
	reply, err := caller.With("Origin", "https://shop.test").With("Access-Control-Request-Method", "POST").Do(http.MethodOptions, "/upload", "")
	return errors.Join(err,
		expect("a preflight", reply, http.StatusOK, 600, 599),
		expect("the upload after it", caller.Get("/upload"), http.StatusOK, uploads, uploads-1))
}

func replicasShareOneCount(s *site) error {
	// The proxy may pick at random, so go on until each replica has had a part in one count.
	var err error
	s.Await("a caller whom both replicas counted", func() bool {
		first, second := s.replicas[0].Checks(), s.replicas[1].Checks()
		_, err = spendUploads(s.stranger())
		return err != nil || s.replicas[0].Checks() > first && s.replicas[1].Checks() > second
	})
	return err
}

func refusalHasItsHeaders(s *site) error {
	greetings := s.app.Greetings()
	reply, err := spendUploads(s.stranger())
	if err != nil {
		return err
	}
	for _, name := range []string{"Retry-After", "X-Rate-Limit-Reset"} {
		if seconds, _ := strconv.Atoi(reply.Header.Get(name)); seconds < 86000 || seconds > 86400 {
			return fmt.Errorf("%s is %q, want about a day", name, reply.Header.Get(name))
		}
	}
	if reply.Header.Get("Content-Type") != "application/json" || s.ParseYAML(reply.Body).Text("scope") != "upload" {
		return fmt.Errorf("the refusal is %+v", reply)
	}
	if reached := s.app.Greetings() - greetings; reached != uploads {
		return fmt.Errorf("%d requests reached the application, want %d", reached, uploads)
	}
	return nil
}

func forgeryGainsNothing(s *site) error {
	forger, victim := s.stranger(), s.newUser()
	_, err := spendUploads(forger.With("X-User-Id", victim))
	for name, value := range map[string]string{
		"X-User-Id": s.newUser(), "X-Forwarded-For": "192.0.2.1", "X-Envoy-External-Address": "192.0.2.1",
	} {
		err = errors.Join(err, expect("a forged "+name, forger.With(name, value).Get("/upload"), http.StatusTooManyRequests, uploads, 0))
	}
	// Another App signs with another key.
	if status := forger.WithToken(s.App().Token(victim)).Get("/upload").Status; status != http.StatusUnauthorized && status != http.StatusTooManyRequests {
		err = errors.Join(err, fmt.Errorf("a forged token got %d", status))
	}
	return errors.Join(err, expect("the victim", s.stranger().WithToken(s.app.Token(victim)).Get("/upload"), http.StatusOK, uploads, uploads-1))
}

func countsUsers(s *site) error {
	home, token := s.stranger(), s.app.Token(s.newUser())
	_, err := spendUploads(home.WithToken(token))
	return errors.Join(err,
		expect("the user, elsewhere", s.stranger().WithToken(token).Get("/upload"), http.StatusTooManyRequests, uploads, 0),
		expect("the user, as bearer", s.stranger().With("Authorization", "bearer "+token).Get("/upload"), http.StatusTooManyRequests, uploads, 0),
		expect("the user, under a forged name", home.WithToken(token).With("X-User-Id", s.newUser()).Get("/upload"), http.StatusTooManyRequests, uploads, 0),
		expect("the user, on a route with no scope", home.WithToken(token).Get("/"), http.StatusOK, 1000, 999),
		expect("another user", home.WithToken(s.app.Token(s.newUser())).Get("/upload"), http.StatusOK, uploads, uploads-1),
	)
}

func countsAddresses(s *site) error {
	home := s.stranger()
	_, err := spendUploads(home)
	return errors.Join(err,
		expect("the address, with a token", home.WithToken(s.app.Token(s.newUser())).Get("/upload"), http.StatusTooManyRequests, uploads, 0),
		expect("another address", s.stranger().Get("/upload"), http.StatusOK, uploads, uploads-1),
	)
}

var breaker = regexp.MustCompile(`extauthz.*::default_priority::max_(?:connections|pending_requests|requests)::(\d+)`)

func breakersAreLifted(s *site) error {
	found := breaker.FindAllStringSubmatch(s.admin.Get("/clusters").Body, -1)
	if found == nil {
		return errors.New("the proxy has no cluster for extauthz")
	}
	for _, match := range found {
		if most, _ := strconv.Atoi(match[1]); most < 1_000_000 {
			return fmt.Errorf("the proxy has %s", match[0])
		}
	}
	return nil
}
