package storeurl_test

import (
	"fmt"
	"strings"
	"testing"

	"extauthz/internal/store/storeurl"
)

func TestURLsAreRead(t *testing.T) {
	for text, want := range map[string]string{
		"memory:":                           `memory: [:1] "" ""`,
		"REDIS://cache/2\n":                 `redis://cache [cache:1] "/2" ""`,
		"redis://u:p%40%2F@[::1]:7":         `redis://[::1]:7 [[::1]:7] "" "p@/"`,
		"redis://:p@ss@cache":               `redis://cache [cache:1] "" "p@ss"`,
		"redis+cluster://a:7,b?addr=c_d:9":  `redis+cluster://a:7,b,c_d:9 [a:7 b:1 c_d:9] "" ""`,
		"sqlite:/var/lib/at@home/counts.db": `sqlite: [:1] "/var/lib/at@home/counts.db" ""`,
	} {
		url, err := storeurl.Parse(text)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		password, _ := url.User.Password()
		if got := fmt.Sprintf("%s %s %q %q", url, url.Addresses("1"), url.Path, password); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestWrongURLsAreRefused(t *testing.T) {
	wrong := []string{
		"", "memory", "redis://h:99999", "redis://h:port",
		"redis://u:a/b@h", "redis://u:1?b@h", "redis://:%zz@h", "redis://a,,b",
	}
	for _, text := range wrong {
		if _, err := storeurl.Parse(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func FuzzAPasswordIsNeverShown(f *testing.F) {
	for _, middle := range []string{"", "/", "?", "#", "@", "%", " ", ":", ",", "&", "@h/", "?a=", "\n"} {
		f.Add(middle)
	}
	f.Fuzz(func(t *testing.T, middle string) {
		password := "hunter" + middle + "hunter"
		for _, text := range []string{"redis://:" + password + "@host", "redis://user:" + password + "@host/0"} {
			url, err := storeurl.Parse(text)
			shown := fmt.Sprint(err)
			if err == nil {
				shown = fmt.Sprint(url, url.NoneLeft())
			}
			if strings.Contains(shown, "hunter") {
				t.Fatalf("%q shows as %s", text, shown)
			}
		}
	})
}

func TestAPasswordInTheQueryKeepsItsPlusAndSemicolon(t *testing.T) {
	url, err := storeurl.Parse("redis://cache?password=a+b;c%2B%20")
	if err != nil || url.Take("password") != "a+b;c+ " {
		t.Errorf("got %v, %v", url, err)
	}
}
