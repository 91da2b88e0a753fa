package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"extauthz/internal/diagnostic"
	"extauthz/internal/engine"
	"extauthz/test/rig"
)

func TestValidateListsEveryMistake(t *testing.T) {
	r := parallel(t)
	path := r.File("policy.yaml", "default: usr\nscopes:\n  user: {rate: 5/mo, algorthm: window}\n")

	contains(r, command(r, 1, "validate", "--policy", path), path+":1:10: error", `did you mean "user"`, path+":3:16:", `did you mean "algorithm"`)

	var report struct {
		Valid       bool
		Diagnostics diagnostic.List
	}
	r.Must(json.Unmarshal([]byte(command(r, 1, "validate", "--policy", path, "--json")), &report))
	equal(r, "valid, mistakes", fmt.Sprint(report.Valid, len(report.Diagnostics)), "false 3")
	equal(r, "the first", report.Diagnostics[0], diagnostic.Diagnostic{
		File: path, Line: 1, Column: 10, Severity: diagnostic.Error, Message: `there is no scope "usr"`, Fix: `did you mean "user"?`,
	})
	contains(r, command(r, 0, "validate", "--policy", r.File("policy.yaml", "scopes: {a: 1/s}")), "warning", "ok")
}

func TestExplainSaysWhoWhichAndWhy(t *testing.T) {
	r := parallel(t)
	explain := []string{
		"explain", "--policy", r.File("policy.yaml", `
identity: {user: {header: x-user-id}, plan: {claim: plan}, key: {header: x-api-key}}
always: anon
scopes: {anon: {rate: 1/s, by: anon}, upload: [{rate: 20/day, plans: {pro: 200/day}}, {rate: 5/s, by: key}]}
routes: [{method: POST, prefix: /files, scope: upload, cost: 2}]`),
		"--method", "post", "--path", "/files/a?b", "--header", "X-User-ID: al\x1b[2J", "--header", "x-api-key: hunter2", "--claim", "plan=pro",
	}

	text := command(r, 0, explain...)
	contains(r, text, "header x-user-id", "the route at line 5", "200/day", "from plans", "not anonymous", `al\x1b[2J`)
	lacks(r, text, "hunter2", "\x1b")

	var explanation engine.Explanation
	r.Must(json.Unmarshal([]byte(command(r, 0, append(explain, "--json")...)), &explanation))
	equal(r, "the first limit", explanation.Limits[0], engine.ExplainedLimit{
		Scope: "upload", Chosen: "named by the route", By: "user", Applies: true, Why: "from plans",
		Rate: "200/day", Algorithm: "window", Caller: "user=al\x1b[2J", Cost: 2,
	})
	contains(r, command(r, 0, append(explain, "--scope", "uplod")...), "warning", `no scope "uplod"`)
}

func TestValidateChecksStoreURLsWithoutOpeningThem(t *testing.T) {
	r := parallel(t)
	file := r.SQLite()
	path := r.File("policy.yaml", "default: a\nscopes: {a: 1/s}\nstores: {good: '"+file+"', bad: 'redis://:hunter2@host/x'}")

	said := command(r, 1, "validate", "--policy", path)

	contains(r, said, path+":3:", "store bad", "database number")
	lacks(r, said, "hunter2", "store good")
	_, err := os.Stat(strings.TrimPrefix(file, "sqlite:"))
	equal(r, "the database was not created", os.IsNotExist(err), true)
}

func TestValidateReadsABootstrapAndARealConfigDump(t *testing.T) {
	r := parallel(t)
	validate := func(exit int, envoy string) string {
		return command(r, exit, "validate", "--policy", r.Path("deploy/policy.yaml"), "--envoy", envoy)
	}
	dump := func(edit func(*rig.YAML)) string {
		envoy := r.EnvoyWith(rig.EnvoyConfig{Limiters: []string{r.Extauthz("--rate", "1/s").Addr}, Edit: edit})
		return r.File("dump.json", r.Client(envoy.AdminAddr).Get("/config_dump").Body)
	}

	lacks(r, validate(0, r.Path("deploy/envoy.yaml"))+validate(0, dump(nil)), "warning")
	contains(r, validate(1, dump(func(y *rig.YAML) {
		route("/a", "scope: uplod, cost: 2")(y)
		y.Set(rig.EnvoyHTTP+"/early_header_mutation_extensions", "[]")
	})), `did you mean "upload"`, "can forge x-user-id")
}

func TestCompletionOffersFilesOnlyForFiles(t *testing.T) {
	r := parallel(t)
	offers := func(words ...string) string { return command(r, 0, append([]string{"__complete"}, words...)...) }

	contains(r, offers("serve", "--policy", ""), "DirectiveDefault")
	contains(r, offers("serve", "--rate", ""), "NoFileComp")
	contains(r, offers("serve", "--log-level", ""), "debug\n")
	contains(r, offers("serve", "--store", ""), "redis+cluster://\n")
	lacks(r, offers("serve", "--"), "`")
	contains(r, command(r, 1, "completion", "tcsh"), "give bash, zsh, fish or powershell")
}

func TestCommandsThatPeopleGuess(t *testing.T) {
	r := parallel(t)
	equal(r, "version", command(r, 0, "version"), command(r, 0, "--version"))
	contains(r, command(r, 1, "block"), "override")
	contains(r, command(r, 1, "help", "block"), "override")
	equal(r, "help", command(r, 0, "help", "reset"), command(r, 0, "reset", "--help"))
	contains(r, command(r, 1, "serve", "--polcy", "p.yaml"), `did you mean "--policy"`)
}
