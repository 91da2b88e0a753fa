package throttle_test

import (
	"strings"
	"testing"

	"extauthz/internal/throttle"
)

func TestRatesAsPeopleWriteThem(t *testing.T) {
	for want, spellings := range map[string][]string{
		"100/10m":           {"100/10m", "100/600s", " 100 / 10 min ", "100 per 10 minutes", "100/10MIN", "100\u00a0/\u00a010m"},
		"5/min":             {"5/m", "5/min", "5/Minute", "5/mins", "5 PER minute", "5/minutely", "5/60s"},
		"1000/day":          {"1000/d", "1_000/day", "1 000/days", "1000/ddd", "1000 daily", "1000/Daily", "1000/24h"},
		"3/90m":             {"3/1h30m", "3/1 hour 30 minutes"},
		"2/s":               {"2/sec", "2/seconds", "2/S", "002/s"},
		"1/week":            {"1/week", "1/w", "1 weekly", "1/7d"},
		"9/month":           {"9/month", "9/monthly", "9/Months", "9 per 1 month"},
		"0/hour":            {"0/h", "0/hr", "0/hourly"},
		"1000000000000/30d": {"1_000_000_000_000/30days"},
		"unlimited":         {"unlimited", "None", "UNLIMITED"},
	} {
		for _, text := range spellings {
			if rate, err := throttle.ParseRate(text); err != nil || rate.String() != want {
				t.Errorf("%q: got %v, %v; want %s", text, rate, err, want)
			}
		}
	}
}

func TestWrongRatesAreRefusedByName(t *testing.T) {
	for text, want := range map[string]string{
		"10/ms": `"ms" could mean`, "10/mo": `"mo" could mean`, "10/mth": `"mth" could mean`, "10/M": `"M" could mean`,
		"1,5/s": `"1,5" could be`, "1.5/s": `"1.5" could be`, "1,000 per day": `"1,000" could be`,
		"": "a number and a period", "10": "a number and a period", "10/": "not a period", "/min": "not a whole number",
		"-1/s": "not a whole number", "10k/day": "not a whole number", "1 0/s": "not a whole number",
		"1000000000001/s": "too large", "99999999999999999999999/s": "too large",
		"1/0s": "zero", "1/367d": "too long", "1/99999999999999999999w": "too long", "1/1.5h": "not a period", "1/1h30": "not a period",
		"1/2months": "one whole month", "1/month1d": "one whole month", "1/year": "365d", "10/s, 100/day": "as a list", "1/٣s": "not a period",
		"10 per 5 minutes, 50 per hour": "as a list", "10/s;1_000 daily": "as a list", "10/min and 50 per hour": "as a list", "1/s 5/min": "as a list",
	} {
		if _, err := throttle.ParseRate(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", text, err, want)
		}
	}
}

func FuzzParseRate(f *testing.F) {
	for _, seed := range []string{"100/10m", "5 per minute", "1_000 daily", "3/1h30m", "None", "9/month"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rate, err := throttle.ParseRate(text)
		if err != nil {
			return
		}
		if again, err := throttle.ParseRate(rate.String()); err != nil || again != rate {
			t.Fatalf("%q is %v, which reads back as %v, %v", text, rate, again, err)
		}
	})
}
