package override

import (
	"crypto/rand"
	"slices"
)

// head lists the commits of the journal, oldest first.
type head struct {
	Version int      `json:"version"`
	Commits []commit `json:"commits"`

	// stored is the head as the storage has it, or nil if there is no journal.
	stored []byte
}

// commit is the pages of one change. Every attempt to replace the head ends it
// with a commit of a new ID, so an ID stands for all that came before it. A
// replica that still finds the last ID it saw knows that nothing was rolled back.
type commit struct {
	ID    string   `json:"id"`
	Pages []string `json:"pages,omitempty"`
}

func newID() string { return rand.Text()[:16] }

// with returns a head that has one more commit.
func (h head) with(pages []string) head {
	added := commit{ID: newID(), Pages: pages}
	return head{Commits: append(slices.Clone(h.Commits), added)}
}

// since returns the commits that follow an earlier head. It reports false if h
// does not descend from that head, or no longer shows that it does.
func (h head) since(earlier head) (added []commit, continuous bool) {
	if len(earlier.Commits) == 0 {
		return h.Commits, true
	}
	last := earlier.Commits[len(earlier.Commits)-1]
	i := slices.IndexFunc(h.Commits, func(c commit) bool { return c.ID == last.ID })
	if i < 0 {
		return nil, false
	}
	return h.Commits[i+1:], true
}

// compacted returns a head in which a snapshot stands for the older commits.
// The latest ones stay, up to keepPages, so that a replica that is a little
// behind need not read the snapshot. h must have a commit.
func (h head) compacted(snapshot []string, keepPages int) head {
	first := len(h.Commits) - 1
	for first > 0 && len(pagesOf(h.Commits[first:])) <= keepPages {
		first--
	}
	commits := slices.Clone(h.Commits[first:])
	commits[0].Pages = snapshot
	return head{Commits: commits}.with(nil)
}

func pagesOf(commits []commit) []string {
	var pages []string
	for _, c := range commits {
		pages = append(pages, c.Pages...)
	}
	return pages
}
