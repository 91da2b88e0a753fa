package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"extauthz/internal/symptom"
	"extauthz/test/rig"
)

func read(r *rig.Rig, path string) string {
	r.Helper()
	content, err := os.ReadFile(path)
	r.Must(err)
	return string(content)
}

func pages(r *rig.Rig) []string {
	top, _ := filepath.Glob(r.Path("*.md"))
	inner, _ := filepath.Glob(r.Path("docs/*.md"))
	return append(top, inner...)
}

var fence = regexp.MustCompile("(?ms)^( *)```(\\w*)\n(.*?)^ *```$")

// blocks returns a page's code blocks in a language, without their indentation.
func blocks(r *rig.Rig, page, language string) (found []string) {
	for _, match := range fence.FindAllStringSubmatch(read(r, page), -1) {
		if match[2] == language {
			found = append(found, regexp.MustCompile("(?m)^"+match[1]).ReplaceAllString(match[3], ""))
		}
	}
	return found
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	r := rig.New(t)
	for _, page := range pages(r) {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`).FindAllStringSubmatch(read(r, page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			heading := regexp.MustCompile(`(?mi)^#+ ` + strings.ReplaceAll(link[2], "-", `\W+`) + `$`)
			if _, err := os.Stat(target); err != nil || link[2] != "" && !heading.MatchString(read(r, target)) {
				t.Errorf("%s: %s leads nowhere", page, link[0])
			}
		}
	}
}

func TestTheManualLeavesNothingOut(t *testing.T) {
	r := rig.New(t)
	mentions := func(page, text string) {
		if !strings.Contains(read(r, r.Path(page)), text) {
			t.Errorf("%s does not mention %s", page, text)
		}
	}
	for _, page := range pages(r) {
		if name, _ := filepath.Rel(r.Path("."), page); name != "README.md" {
			mentions("README.md", "("+name+")")
		}
	}
	for _, flag := range regexp.MustCompile(`(?m)^ +(--[a-z-]+) `).FindAllStringSubmatch(shell(r, r.Path("."), "extauthz serve --help"), -1) {
		mentions("docs/commands.md", "`"+flag[1]+"`")
	}
	for kind := range symptom.Kinds {
		mentions("docs/monitoring.md", "`"+kind.String()+"`")
	}
	mentions("CHANGELOG.md", "## "+strings.Fields(shell(r, r.Path("."), "extauthz --version"))[2])
	if lines := strings.Count(read(r, r.Path("README.md")), "\n"); lines > 150 {
		t.Errorf("the README has %d lines, and should have 150 at most", lines)
	}
}
