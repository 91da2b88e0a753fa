package rig

import (
	"crypto/rand"
	"os"
	"regexp"
	"strings"
)

// DocumentedRights returns the ACL rules in one row of the table in docs/stores.md.
func (r *Rig) DocumentedRights(row string) []string {
	r.Helper()
	page, err := os.ReadFile(r.Path("docs/stores.md"))
	r.Must(err)
	match := regexp.MustCompile(`(?m)^\| ` + row + "[^|]*\\| `([^`]+)`").FindSubmatch(page)
	if match == nil {
		r.Fatalf("docs/stores.md gives no rights for %s", row)
	}
	return strings.Fields(strings.ReplaceAll(string(match[1]), `\|`, "|"))
}

// password is the same for every server, as a Cluster needs.
var password = rand.Text()

// AddUser adds the user "limiter" with the documented rights of those rows, and
// returns its login as USER:PASSWORD.
func (s *Redis) AddUser(rows ...string) string {
	s.rig.Helper()
	command := []string{"acl", "setuser", "limiter", "on", ">" + password}
	for _, row := range rows {
		command = append(command, s.rig.DocumentedRights(row)...)
	}
	s.Do(command...)
	return "limiter:" + password
}
