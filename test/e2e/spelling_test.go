package e2e

import (
	"net/http"
	"testing"

	"extauthz/test/rig"
)

func TestRespellingAPathDoesNotDodgeItsScope(t *testing.T) {
	r := parallel(t)
	envoy := r.Envoy(serve(r, "default: [user]\nscopes: {user: 100/hour, upload: 1/hour}").Addr)
	alice := envoy.User("alice")

	exhaust(r, alice, "/upload", 1)

	for _, path := range []string{
		"/upload/", "/upload/photo", "/upload?x=1", "//upload", "/x/../upload", "/%75pload", "/%2Fupload", "/%5Cupload", "/upload;x", "/upload/;x",
		"/upload.json", "/upload%2Ejson", "/upload.json/", "/upload.json;x", "/UPLOAD", "/upload/a%0Ab",
	} {
		refused(r, alice, path, 1)
	}
	for _, path := range []string{"/;x/upload", "/upload;x/photo"} {
		contains(r, call(r, alice, get, path, "", http.StatusBadRequest).Body, "; parameter")
	}
	for _, path := range []string{"/x/..;/upload", "/.;/upload"} { // a newer Envoy resolves these itself
		status := alice.Get(path).Status
		equal(r, path+" is refused", status == tooMany || status == http.StatusBadRequest, true)
	}
	equal(r, "requests that reached the app", envoy.App.Greetings(), 1)

	passes(r, alice, "/cart;jsessionid=1", 99, 100)
	passes(r, alice, "/uploads", 98, 100)
}

func TestThePolicysRoutesChargeBothReadingsOfAPath(t *testing.T) {
	r := parallel(t)
	envoy, _ := behind(r, "memory:", `
default: rest
path_parameters: anywhere
scopes: {rest: 5/hour, files: 1/hour}
routes:
- {path: /users/*/uploads, format_suffix: true, scope: files}
- {path: /health, scope: none}`, func(y *rig.YAML) { y.Set(rig.EnvoyHTTP+"/path_with_escaped_slashes_action", "KEEP_UNCHANGED") })
	client := envoy.Client()

	exhaust(r, client, "/users/7/uploads", 1)
	for _, path := range []string{"/users/a%2Fb/uploads", "/users/7/uploads.json", "/users;x/7/uploads", "/Users/7/Uploads"} {
		refused(r, client, path, 1)
	}
	unlimited(r, client, "/health")
	passes(r, client, "/files/..%2Fhealth", 4, 5)
	passes(r, client, "/cars;color=red/doors", 3, 5)
}

func TestRespellingACredentialDoesNotStartANewCount(t *testing.T) {
	r := parallel(t)
	envoy, limiter := behind(r, "memory:", `
identity: {token: {header: authorization}, session: {cookie: sid}}
default: api
scopes: {api: [{rate: 2/hour, by: token, if_missing: skip}, {rate: 2/day, by: session, if_missing: skip}]}`)
	with := envoy.Client().With

	exhaust(r, with("Authorization", "Token abc"), "/", 2)
	for _, spelling := range []string{"token abc", "TOKEN   abc", "Token\tabc", `Token token="abc"`} {
		refused(r, with("Authorization", spelling), "/", 2)
	}
	passes(r, with("Authorization", "Token ABC"), "/", 1, 2)
	operate(r, limiter, "reset", "token=token abc")
	passes(r, with("Authorization", "Token abc"), "/", 1, 2)

	exhaust(r, with("Cookie", "sid=s%3Aabc"), "/", 2)
	for _, spelling := range []string{"sid=s:abc", "sid=%73%3aabc", "sid=new; sid=s:abc", "sid=s:abc; sid=newer"} {
		refused(r, with("Cookie", spelling), "/", 2)
	}
}

func TestRespellingBearerDoesNotMakeAUserAnonymous(t *testing.T) {
	r := parallel(t)
	envoy := r.Envoy(serve(r, "default: [user]\nscopes: {user: 1/hour}").Addr)
	token := envoy.App.Token("alice")

	exhaust(r, envoy.Client().WithToken(token), "/", 1)

	refused(r, envoy.Client(), "/?access_token="+token, 1)
	for scheme, status := range map[string]int{"bearer ": tooMany, "BEARER ": tooMany, "Bearer   ": tooMany, "bEarer ": 400, "Bearer\t": 400} {
		statuses(r, envoy.Client().With("Authorization", scheme+token), get, "/", status)
	}
}

func TestUsersWhoseNamesAreNotUTF8AreApart(t *testing.T) {
	r := parallel(t)
	envoy, _ := behind(r, "memory:", "identity: {id: {header: x-id}}\ndefault: api\nscopes: {api: {rate: 1/hour, by: id}}")

	exhaust(r, envoy.Client().With("x-id", "u\xe9"), "/", 1)
	exhaust(r, envoy.Client().With("x-id", "u\xe8"), "/", 1)
}

func TestRedirectsAndDirectResponsesAreCharged(t *testing.T) {
	r := parallel(t)
	envoy, _ := behind(r, "memory:", "default: api\nscopes: {api: 9/hour}", func(y *rig.YAML) {
		y.Add(rig.EnvoyRoutes, `
- {match: {path: /direct}, direct_response: {status: 200}}
- {match: {path: /moved}, redirect: {path_redirect: /}}
- {match: {path: /redirect}, route: {cluster: app, internal_redirect_policy: {}}}`)
	})
	client := envoy.Client()

	passes(r, client, "/direct", 8, 9)
	passes(r, client, "/moved", 6, 9) // the client follows the redirect
	passes(r, client, "/redirect?to=http://"+envoy.Addr+"/", 4, 9)
}
