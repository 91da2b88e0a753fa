package e2e

import (
	"net/http"
	"testing"
)

// These tests call extauthz directly, to send what Envoy's HTTP filter never would.

func TestAMalformedCheckIsDeniedAndTheServerLives(t *testing.T) {
	r := parallel(t)
	conn := r.GRPC(r.Extauthz("--rate", "1/hour").Addr)
	whole := connectionFrom(r, "192.0.2.1")

	for name, malformed := range map[string][]byte{
		"cut short":             whole[:len(whole)-1],
		"a tag and nothing":     {0x0a},
		"an endless number":     {0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff},
		"a length of 4 GB":      {0x0a, 0xff, 0xff, 0xff, 0xff, 0x0f},
		"a broken inner field":  {0x0a, 0x02, 0x0a, 0x05},
		"HTTP instead of proto": []byte("GET / HTTP/1.1\r\n\r\n"),
	} {
		equal(r, name, check(r, conn, malformed), http.StatusBadRequest)
	}

	equal(r, "a good check afterwards", check(r, conn, whole), http.StatusOK)
}

func TestACheckWithoutHTTPIsLimitedByItsPeer(t *testing.T) {
	r := parallel(t)
	conn := r.GRPC(r.Extauthz("--rate", "1/hour").Addr)

	equal(r, "a first connection", check(r, conn, connectionFrom(r, "192.0.2.1")), http.StatusOK)
	equal(r, "a second", check(r, conn, connectionFrom(r, "192.0.2.1")), http.StatusTooManyRequests)
	equal(r, "another peer's", check(r, conn, connectionFrom(r, "192.0.2.2")), http.StatusOK)
}

func TestAnEmptyCheckIsStillLimited(t *testing.T) {
	r := parallel(t)
	conn := r.GRPC(r.Extauthz("--rate", "1/hour").Addr)

	equal(r, "the first", check(r, conn, nil), http.StatusOK)
	equal(r, "the second", check(r, conn, nil), http.StatusTooManyRequests)
}
