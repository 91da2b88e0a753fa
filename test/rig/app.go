package rig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
)

// What deploy/envoy.yaml expects of a token and its issuer.
const (
	issuer   = "https://issuer.example.com"
	audience = "api"
	jwksPath = "/.well-known/jwks.json"
)

// App is the application behind Envoy, and also the issuer of its tokens. It runs in this
// process, and signs with a key that it makes at its start. It serves:
//
//	/.well-known/jwks.json   its public key
//	/token?sub=NAME          a token for anyone who asks
//	/redirect?to=URL         a redirect
//	/grpc.health.v1.Health/  gRPC health, to give gRPC callers something to call
//	anything else            a greeting that names the x-user-id it received
type App struct {
	Addr string // 127.0.0.1:PORT

	rig       *Rig
	signer    jose.Signer
	publicKey jose.JSONWebKey
	greetings atomic.Int64
}

// App starts an App. Envoy starts one by itself unless it is given one.
func (r *Rig) App() *App {
	r.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	r.Must(err)
	key := jose.JSONWebKey{Key: private, KeyID: "1", Algorithm: string(jose.ES256), Use: "sig"}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil)
	r.Must(err)
	a := &App{rig: r, signer: signer, publicKey: key.Public()}

	rpc := grpc.NewServer()
	grpc_health_v1.RegisterHealthServer(rpc, health.NewServer())
	mux := http.NewServeMux()
	mux.HandleFunc(jwksPath, a.serveKeys)
	mux.HandleFunc("/token", a.serveToken)
	mux.HandleFunc("/redirect", func(w http.ResponseWriter, request *http.Request) {
		http.Redirect(w, request, request.URL.Query().Get("to"), http.StatusFound)
	})
	mux.Handle("/grpc.health.v1.Health/", rpc)
	mux.HandleFunc("/", a.greet)

	server := httptest.NewUnstartedServer(mux)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	r.Cleanup(server.Close)
	a.Addr = server.Listener.Addr().String()
	return a
}

// Token returns a token for a user, good for a day. Each of claims is a JSON object, such as
// `{"plan": "pro"}`, that adds claims or replaces the usual ones.
func (a *App) Token(user string, claims ...string) string {
	a.rig.Helper()
	token, err := a.sign(user, claims...)
	a.rig.Must(err)
	return token
}

// Greetings returns how many ordinary requests have reached the App.
func (a *App) Greetings() int {
	return int(a.greetings.Load())
}

func (a *App) sign(user string, claims ...string) (string, error) {
	token := jwt.Signed(a.signer).Claims(jwt.Claims{
		Issuer:   issuer,
		Audience: jwt.Audience{audience},
		Subject:  user,
		Expiry:   jwt.NewNumericDate(time.Now().Add(24 * time.Hour)),
	})
	for _, object := range claims {
		var more map[string]any
		if err := json.Unmarshal([]byte(object), &more); err != nil {
			return "", fmt.Errorf("claims %s: %w", object, err)
		}
		token = token.Claims(more)
	}
	return token.Serialize()
}

func (a *App) serveKeys(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{a.publicKey}})
}

func (a *App) serveToken(w http.ResponseWriter, request *http.Request) {
	token, err := a.sign(request.URL.Query().Get("sub"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	fmt.Fprintln(w, token)
}

func (a *App) greet(w http.ResponseWriter, request *http.Request) {
	a.greetings.Add(1)
	user := strings.Join(request.Header.Values("X-User-Id"), ",")
	if user == "" {
		user = "stranger"
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	fmt.Fprintf(w, "hello, %s\n", user)
}
