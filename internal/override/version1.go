package override

import (
	"context"
	"encoding/json"

	"extauthz/internal/throttle"
)

const (
	version1HeadName = "1:overrides"
	// importedAt is the timestamp of imported overrides. Any change made in version 2 is newer.
	importedAt = 1
)

type version1Head struct {
	Version int      `json:"version"`
	Pages   []string `json:"pages"`
}

// version1Entry has one rate, or none for a removal, and no timestamp.
type version1Entry struct {
	storedEntry
	Rate *throttle.Rate `json:"rate"`
}

func (v version1Entry) entry() entry {
	e := v.storedEntry.entry()
	e.timestamp = importedAt
	if v.Rate != nil {
		e.rates = []throttle.Rate{*v.Rate}
	}
	return e
}

// readVersion1 returns what the journal of version 1 holds, and how many of its
// pages are lost. That journal is never written to, so an older release can still use it.
func (j journal) readVersion1(ctx context.Context) (entries entrySet, lost int, err error) {
	stored, err := j.storage.load(ctx, version1HeadName)
	if err != nil || stored == nil {
		return nil, 0, err
	}
	var h version1Head
	err = json.Unmarshal(stored, &h)
	if h.Version > 1 {
		return nil, 0, laterFormatError(h.Version)
	}
	if err != nil {
		return nil, 0, err
	}

	entries = entrySet{}
	for _, id := range h.Pages {
		var page []version1Entry
		found, err := j.storage.loadJSON(ctx, version1HeadName+":"+id, &page)
		if err != nil {
			return nil, 0, err
		}
		if !found {
			lost++
		}
		// In version 1 the order of the entries decides.
		for _, change := range page {
			entries.put(change.entry())
		}
	}
	if lost > 0 {
		err = j.storage.expect(ctx, version1HeadName, stored)
	}
	return entries, lost, err
}
