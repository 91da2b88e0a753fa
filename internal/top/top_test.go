package top_test

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"extauthz/internal/engine"
	"extauthz/internal/policyfile"
	"extauthz/internal/scope"
	"extauthz/internal/top"
)

// watch returns a tracker, and a way to tell it of a user's request.
func watch() (*top.Tracker, func(user string, refused bool)) {
	p, _ := policyfile.Parse("p", []byte("identity: {user: {claim: sub}}\ndefault: api\nscopes: {api: [1/s, 9/day, {rate: 9/s, by: all}]}"))
	tracker := top.New()
	var d engine.Decision
	return tracker, func(user string, refused bool) {
		p.Resolve(&scope.Described{Claims: map[string]string{"sub": user}}, nil, &d.Resolution)
		d.At = time.Now()
		d.Status = http.StatusOK
		if refused {
			d.Status = http.StatusTooManyRequests
			d.Limits.Charges[1].Retry = 1
		}
		tracker.Decided(context.Background(), &d)
	}
}

func TestHeavyCallersStandOutFromACrowd(t *testing.T) {
	tracker, request := watch()
	const requests = 100_000
	for i := range requests {
		switch {
		case i%10 == 0:
			request("flooder", false)
		case i%5000 == 1:
			request("blocked", true)
		default:
			request(strconv.Itoa(i), false)
		}
	}
	report := tracker.Report("", 10, 1000).Scopes[0]
	first := report.Heaviest[0]
	if first.Name != "user=flooder" || first.Count > requests/10 || first.Count < requests/10-requests/100 || len(report.Heaviest) > 200 {
		t.Errorf("the heaviest of %d is %v", len(report.Heaviest), first)
	}
	if got := fmt.Sprint(report.MostRefused); got != "[{user=blocked 20}]" {
		t.Errorf("the most refused are %s", got)
	}
}

func TestOldTrafficFades(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tracker, request := watch()
		request("early", false)
		time.Sleep(6 * time.Minute)
		request("early", true)
		request("late", false)
		s := tracker.Report("", 10, 10).Scopes[0]
		if got := fmt.Sprint(s.Heaviest, s.Allowed[119-72], s.Allowed[119], s.Refused[119]); got != "[{user=early 2} {user=late 1}] 1 1 1" {
			t.Errorf("after 6 minutes: %s", got)
		}
		time.Sleep(5 * time.Minute)
		if got := fmt.Sprint(tracker.Report("api", 10, 10).Scopes[0].Heaviest); got != "[{user=early 1} {user=late 1}]" {
			t.Errorf("after 11 minutes: %s", got)
		}
		time.Sleep(24 * time.Hour)
		if got := tracker.Report("", 10, 10).Scopes; len(got) != 0 {
			t.Errorf("after a day: %v", got)
		}
	})
}
