package rig

import (
	"crypto/rand"
	"os"
	"regexp"
	"strings"
)

// DocumentedYAML returns the block of YAML in a page of the docs that starts with the given text.
func (r *Rig) DocumentedYAML(page, start string) string {
	r.Helper()
	return r.findInPage(page, "(?s)```yaml\n("+regexp.QuoteMeta(start)+".*?)```")
}

func (r *Rig) findInPage(page, pattern string) string {
	r.Helper()
	text, err := os.ReadFile(r.Path(page))
	r.Must(err)
	match := regexp.MustCompile(pattern).FindSubmatch(text)
	if match == nil {
		r.Fatalf("%s has nothing like %s", page, pattern)
	}
	return string(match[1])
}

// DocumentedRights returns the ACL rules in one row of the table in docs/stores.md.
func (r *Rig) DocumentedRights(row string) []string {
	r.Helper()
	rules := r.findInPage("docs/stores.md", `(?m)^\| `+row+"[^|]*\\| `([^`]+)`")
	return strings.Fields(strings.ReplaceAll(rules, `\|`, "|"))
}

// Rows of that table.
const (
	AnyServer      = "Any server"
	EvictionReport = "The report of a server that evicts"
)

// The login is the same for every server, as a Cluster needs.
var (
	password = rand.Text()
	login    = "limiter:" + password
)

// AddUser adds the user "limiter" with the documented rights of those rows, and
// returns its login as USER:PASSWORD.
func (s *Redis) AddUser(rows ...string) string {
	s.rig.Helper()
	command := []string{"acl", "setuser", "limiter", "on", ">" + password}
	for _, row := range rows {
		command = append(command, s.rig.DocumentedRights(row)...)
	}
	s.Do(command...)
	return login
}
