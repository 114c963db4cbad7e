package cluster

import (
	"encoding/json"
	"slices"

	"github.com/slipway-eks/slipway/api"
)

// Entry is one generation in a cluster's history. Its spec is kept elsewhere: see [Archived].
type Entry struct {
	api.Generation
	// Digest is that of its [Archived], and RunID the run of the cluster's workflow whose history holds that. Both are set once the next has come.
	Digest string `json:"digest,omitempty"`
	RunID  string `json:"runId,omitempty"`
}

// History is a cluster's latest generations, oldest first.
type History []Entry

// Find returns the entry of a generation.
func (h History) Find(generation int64) (Entry, bool) {
	if at := slices.IndexFunc(h, func(entry Entry) bool { return entry.Number == generation }); at >= 0 {
		return h[at], true
	}
	return Entry{}, false
}

// Generations is the history as users see it. The latest is there also if it came before Slipway kept one.
func (s Stored) Generations() []api.Generation {
	generations := []api.Generation{}
	for _, entry := range s.withLatest() {
		generations = append(generations, entry.Generation)
	}
	return generations
}

func (s Stored) withLatest() History {
	history := slices.DeleteFunc(slices.Clone(s.History), func(entry Entry) bool { return entry.Number > s.Desired.Generation })
	if _, listed := history.Find(s.Desired.Generation); !listed && s.Desired.Exists() {
		history = append(history, Entry{Generation: api.Generation{Number: s.Desired.Generation, Changes: "not recorded"}})
	}
	return history
}

// HistoryWith adds the generation that follows the stored one. runID is the run that judges it, or empty if that has not seen the stored one.
func (s Stored) HistoryWith(next api.Generation, runID string) History {
	history := s.withLatest()
	if last := len(history) - 1; last >= 0 {
		history[last].Digest, history[last].RunID = s.Desired.Archived().Digest(), runID
	}
	history = append(history, Entry{Generation: next})
	return history[max(0, len(history)-api.MaxHistory):]
}

// Archived is what a rollback needs of a generation.
type Archived struct {
	Spec   api.Spec `json:"spec"`
	Addons Addons   `json:"addons"`
}

// Archived leaves out what only ever moves forward, such as the revision.
func (d Desired) Archived() Archived { return Archived{Spec: d.Record.Spec, Addons: d.Addons} }

// Digest tells whether someone has edited the copy in the cluster.
func (a Archived) Digest() string {
	encoded, _ := json.Marshal(a) // It has been stored as JSON.
	return Digest(string(encoded))[:32]
}
